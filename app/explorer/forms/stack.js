// One stack: its reference, its own copy of the boxes, its pages and the visitor's checks. store.js has their layout.
// The page shows nothing but this, and changes it only through these methods.

import { contentOf, newId } from "./ids.js";
import { spelled } from "./values.js";

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const inOrder = (items) => items.sort((a, b) => a.order - b.order);
const orderAfter = (items) => Math.max(Date.now(), (items.at(-1)?.order ?? 0) + 1);

export const pageName = ({ path, number, isAlone }) => (isAlone ? path : `${path}, page ${number}`);

// Its `status` is the reader's, or "checked", or "error" if it was not read. `reason` says why it is "uncertain".
// A reading and a check each name the box that they were made with, and are in doubt while the field has another.
function cellOf(page, field, check = {}) {
  const reading = page.readings[field.id];
  const isCurrent = Boolean(reading) && ["box", "digits", "decimals"].every((part) => `${reading[part]}` === `${field[part]}`);
  const cell = (text, status, reason) => ({ page, field, reading, check, isCurrent, text, status, reason });
  if (check.typed !== undefined) return cell(spelled(check.typed, field), "uncertain", "typed");
  if (check.text !== undefined) {
    const holds = same(check.box, field.box) || (isCurrent && reading.text === check.text);
    return holds ? cell(check.text, "checked") : cell(check.text, "uncertain", "moved");
  }
  if (!reading) return cell("", "error");
  return isCurrent ? cell(reading.text, reading.status, reading.reason) : cell(reading.text, "uncertain", "outdated");
}

export class Stack {
  reference = null; // `{ name, file, picture }`
  steps = []; // what this tab can undo: `{ label, topic, cell, before, after }`
  undone = []; // and redo

  constructor(store, id) {
    Object.assign(this, { store, id });
    this.refresh();
  }

  // After the store has changed.
  refresh() {
    const all = (kind) => this.store.all(`${this.id}/${kind}/`);
    this.about = this.store.entries.get(`about/${this.id}`);
    this.fields = inOrder(all("field"));
    this.pages = inOrder(all("page"));
    this.unfinished = all("unfinished").sort((a, b) => a.path.localeCompare(b.path, undefined, { numeric: true }));
    this.rows = this.pages.map((page) => this.fields.map((field) => cellOf(page, field, this.store.entries.get(this.#key("check", page, field)))));
    this.cells = this.rows.flat();
  }

  #key(kind, ...things) {
    return [this.id, kind, ...things.map(({ id }) => id)].join("/");
  }

  async loadReference() {
    this.reference = await this.store.getLarge(this.#key("reference"));
  }

  picture(page) {
    return this.store.getLarge(this.#key("picture", page));
  }

  // Stores a stack's beginning, of a new form unless one is named. Resolves to whether it was kept.
  async begin(reference, fields = [], form = this.id) {
    this.reference = reference;
    const about = { id: this.id, form, created: Date.now(), ...this.about, opened: Date.now(), reference: reference.name };
    const changes = [[`about/${this.id}`, about], ...fields.map((field) => [this.#key("field", field), field])];
    return (await Promise.all([this.store.putLarge(this.#key("reference"), reference), this.store.write(changes)])).every(Boolean);
  }

  describe(change) {
    this.store.write([[`about/${this.id}`, { ...this.about, ...change }]]);
  }

  // What the reader does. It never touches a check.

  expectFiles(scans) {
    const isNew = ({ id }) => !this.pages.some(({ file }) => file === id) && !this.unfinished.some((file) => file.id === id);
    this.store.write(scans.filter(isNew).map(({ id, path }) => [this.#key("unfinished", { id }), { id, path, done: 0 }]));
  }

  // A page is known by its picture, or else by its file's bytes and its number. One that is known keeps its row.
  // Returns that row as it was, if there is one.
  addPage(scan, { number, pages, error, readings, picture }) {
    const content = picture && contentOf(picture);
    const old = this.pages.find((page) => (content && page.content === content) || (page.file === scan.id && page.number === number));
    const place = old ?? { id: content ?? `${scan.id}-${number}`, order: orderAfter(this.pages), path: this.#freePath(scan, number), file: scan.id, number };
    const page = error && old && !old.error ? old : { isAlone: pages === 1, ...place, content: content ?? old?.content, error, readings };
    if (picture && page !== old) this.store.putLarge(this.#key("picture", page), picture);
    if (!this.about.name) this.describe({ name: scan.path });
    const file = this.unfinished.find(({ id }) => id === scan.id);
    const unfinished = file && number < pages ? { ...file, done: Math.max(file.done, number), pages } : undefined;
    this.store.write([[this.#key("page", page), page], [this.#key("unfinished", scan), unfinished]]);
    return old;
  }

  // Scanners use their names again, and two rows must not look alike.
  #freePath(scan, number) {
    let path = this.pages.find(({ file }) => file === scan.id)?.path ?? scan.path;
    for (let copy = 2; this.pages.some((page) => page.path === path && page.number === number); copy += 1) {
      path = scan.path.replace(/(\.\w+)?$/, ` (${copy})$1`);
    }
    return path;
  }

  // What the visitor does. All of it can be undone. Removing a box or a row leaves its checks, for when it comes back.

  addField(parts) {
    let number = this.fields.length + 1;
    while (this.fields.some(({ name }) => name === `field ${number}`)) number += 1;
    const field = { digits: "", decimals: "", ...parts, id: newId(), order: orderAfter(this.fields), name: `field ${number}` };
    this.#change("adding a box", [[this.#key("field", field), field]]);
    return field;
  }

  changeField(field, part, value) {
    const key = this.#key("field", field);
    const label = part === "box" ? "moving a box" : `changing a box's ${part}`;
    if (this.store.entries.has(key)) this.#change(label, [[key, { ...this.store.entries.get(key), [part]: value }]], { topic: `${key}/${part}` });
  }

  // A field that keeps its name keeps its column.
  replaceFields(fields) {
    const given = fields.map((field, order) => ({ ...field, order, id: this.fields.find(({ name }) => name === field.name)?.id ?? newId() }));
    const removed = this.fields.map((field) => [this.#key("field", field), undefined]);
    this.#change("loading the boxes", [...new Map([...removed, ...given.map((field) => [this.#key("field", field), field])])]);
  }

  remove(kind, things, label) {
    this.#change(label, things.map((thing) => [this.#key(kind, thing), undefined]));
  }

  // How many cells of these pages or fields hold the visitor's work.
  corrections(...things) {
    const ids = new Set(things.map(({ id }) => id));
    return this.cells.filter(({ page, field, check }) => (ids.has(page.id) || ids.has(field.id)) && (check.text ?? check.typed) !== undefined).length;
  }

  type(cell, text) {
    const { page, field, check, reading } = cell;
    const [key, typed] = [this.#key("check", page, field), text === (check.text ?? reading?.text ?? "") ? undefined : text];
    this.#change(`typing in “${field.name}”`, [[key, { ...check, typed }]], { topic: key, cell });
  }

  confirm(cell) {
    const key = this.#key("check", cell.page, cell.field);
    this.#change(`confirming “${cell.field.name}”`, [[key, { text: cell.text, box: cell.field.box }]], { topic: key, cell });
    if (this.steps.length) this.steps.at(-1).topic = null;
  }

  // Changes in a row with one `topic`, such as a value's keystrokes, are one step.
  #change(label, after, { topic, cell } = {}) {
    if (this.#holds(after)) return;
    const last = this.steps.at(-1);
    const goesOn = topic && topic === last?.topic && this.#holds(last.after);
    const before = goesOn ? this.steps.pop().before : after.map(([key]) => [key, this.store.entries.get(key)]);
    this.steps.push({ label, topic, cell, before, after });
    this.undone = [];
    this.store.write(after);
  }

  #holds(changes) {
    return changes.every(([key, value]) => same(this.store.entries.get(key), value));
  }

  // Each returns the cell that it concerns, if any.
  undo() {
    return this.#reverse(this.steps, this.undone, "undone");
  }

  redo() {
    return this.#reverse(this.undone, this.steps, "redone");
  }

  #reverse(from, to, done) {
    if (!from.length) return null;
    const { label, cell, before, after } = from.pop();
    const isLatest = this.#holds(after);
    if (isLatest) to.push({ label, cell, before: after, after: before });
    this.store.write(isLatest ? before : []);
    if (!isLatest) throw new Error(`${label} cannot be ${done}: it was changed again since, perhaps in another tab`);
    return cell;
  }
}
