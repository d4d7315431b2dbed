// What the browser keeps, in IndexedDB, and tells its other tabs. ID is a stack's id:
//
//   about/ID               { id, form, reference, name, created, opened }
//   ID/field/FIELD         { id, order, name, box, digits, decimals }
//   ID/page/PAGE           { id, order, path, number, isAlone, file, content, error, readings }
//   ID/check/PAGE/FIELD    { text, box } once confirmed, and `typed` until then
//   ID/unfinished/FILE     { id, path, done, pages }
//
// Each is an entry of its own, so that two tabs overwrite nothing of each other's but the very thing that they change.
// ID/reference and ID/picture/PAGE are large, and are fetched when needed.

import { upgrade, VERSION } from "./upgrade.js";

const NAME = "capsnet-forms";
const startingWith = (prefix) => IDBKeyRange.bound(prefix, `${prefix}\uffff`);
const settled = (request) => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});
const assign = (map, changes) => changes.forEach(([key, value]) => (value === undefined ? map.delete(key) : map.set(key, value)));

export class Store {
  entries = new Map(); // every stack's `about`, and all of the stack that is loaded
  onChange = () => {};
  #database = null;
  #stack = null;
  #tabs = new BroadcastChannel(NAME);
  #unsaved = { entries: new Map(), large: new Map() }; // what the browser has not taken yet, or would not take

  constructor(onFailure) {
    this.onFailure = onFailure;
    this.#tabs.onmessage = ({ data }) => (data ? this.#show(data) : this.load());
  }

  get hasUnsaved() {
    return this.#unsaved.entries.size > 0;
  }

  async open(onBlocked) {
    try {
      const request = indexedDB.open(NAME, VERSION);
      request.onupgradeneeded = ({ oldVersion }) => upgrade(request.transaction, oldVersion);
      request.onblocked = onBlocked;
      this.#database = await settled(request);
      this.#database.onversionchange = () => this.#database.close();
    } catch {
      this.onFailure();
    }
  }

  async load(stack = this.#stack) {
    this.#stack = stack;
    if (!this.#database) return;
    const table = this.#database.transaction("entries").objectStore("entries");
    const found = await Promise.all(["about/", `${stack}/`].map(startingWith).map(async (range) => {
      const [keys, values] = await Promise.all([table.getAllKeys(range), table.getAll(range)].map(settled));
      return keys.map((key, index) => [key, values[index]]);
    }));
    this.entries = new Map(found.flat());
    this.#show([]);
  }

  all(prefix) {
    return [...this.entries.keys()].filter((key) => key.startsWith(prefix)).map((key) => this.entries.get(key));
  }

  // `changes` are pairs of a key and its value, or `undefined` to remove it. Resolves to whether they were kept.
  async write(changes) {
    const saving = this.#save("entries", changes);
    this.#show([]);
    const saved = await saving;
    if (saved) this.#tabs.postMessage(saved);
    return Boolean(saved);
  }

  putLarge(key, value) {
    return this.#save("large", [[key, value]]);
  }

  async getLarge(key) {
    return this.#unsaved.large.get(key) ?? (this.#database && settled(this.#database.transaction("large").objectStore("large").get(key)));
  }

  // One stack, or with no id all of them.
  async erase(stack) {
    for (const unsaved of Object.values(this.#unsaved)) unsaved.clear();
    if (!this.#database) return;
    await this.#transact(["entries", "large"], (table) => {
      table.delete(startingWith(stack ? `${stack}/` : ""));
      table.delete(`about/${stack}`);
    });
    this.#tabs.postMessage(null);
  }

  #show(changes) {
    assign(this.entries, [...changes, ...this.#unsaved.entries]);
    this.onChange();
  }

  // Entries that failed earlier are tried again with these, so that what is kept never has a gap.
  async #save(name, changes) {
    const unsaved = this.#unsaved[name];
    for (const change of changes) unsaved.set(...change);
    const sent = name === "entries" ? [...unsaved] : changes;
    try {
      await this.#transact([name], (table) => sent.forEach(([key, value]) => (value === undefined ? table.delete(key) : table.put(value, key))));
    } catch {
      return void this.onFailure();
    }
    for (const [key, value] of sent) if (unsaved.get(key) === value) unsaved.delete(key);
    return sent;
  }

  #transact(names, change) {
    return new Promise((resolve, reject) => {
      const transaction = this.#database.transaction(names, "readwrite");
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
      for (const name of names) change(transaction.objectStore(name));
      transaction.commit();
    });
  }
}
