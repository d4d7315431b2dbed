// The pages that were read, and the visitor's checks of their fields.
// A page is `{ id, order, path, number, readings, error }`, with a reading under each field's id.

export class Stack {
  pages = [];
  #checks = new Map(); // `{ key, text }` once confirmed, and `draft` for what is typed but not confirmed

  constructor(store) {
    this.store = store;
  }

  async load() {
    this.pages = (await this.store.all("stack/page/")).sort((a, b) => a.order - b.order);
    this.#checks = new Map((await this.store.all("stack/check/")).map((check) => [check.key, check]));
  }

  // A page that is read again takes its old place, and keeps its checks. Returns the page.
  add(page, picture) {
    const old = this.pages.find(({ id }) => id === page.id);
    const added = old ? Object.assign(old, page) : { ...page, order: Math.max(Date.now(), (this.pages.at(-1)?.order ?? 0) + 1) };
    if (!old) this.pages.push(added);
    this.store.put(`stack/page/${page.id}`, added);
    if (picture) this.store.put(`stack/picture/${page.id}`, picture);
    return added;
  }

  picture(page) {
    return this.store.get(`stack/picture/${page.id}`);
  }

  // Its `status` is the reader's, or "checked", or "unread" if the page failed or the box was drawn later.
  cell(page, field) {
    const reading = page.readings[field.id];
    const { text, draft } = this.#checks.get(`${page.id}/${field.id}`) ?? {};
    const status = text === undefined ? reading?.status ?? "unread" : "checked";
    return { page, field, reading, status, draft, text: text ?? reading?.text ?? "" };
  }

  cells(fields) {
    return this.pages.flatMap((page) => fields.map((field) => this.cell(page, field)));
  }

  check(page, field, change) {
    const key = `${page.id}/${field.id}`;
    this.#checks.set(key, { ...this.#checks.get(key), key, draft: undefined, ...change });
    this.store.put(`stack/check/${key}`, this.#checks.get(key));
  }

  async clear() {
    this.pages = [];
    this.#checks.clear();
    await this.store.remove("stack/");
  }
}
