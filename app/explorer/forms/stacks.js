// Choosing, starting and deleting stacks. A tab shows one stack, which its address names, and loads anew to show another.
// So nothing that is being read or typed can end up in the wrong stack.

import { $, html } from "../dom.js";
import { newId } from "./ids.js";
import { Stack } from "./stack.js";
import { counted } from "./values.js";

const address = (id) => (id ? `?stack=${id}` : location.pathname);
const label = ({ name, created }) => `${name ?? "No scans yet"}, ${new Date(created).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`;

// The stack of the address, or the one last opened, or an empty one that is stored once it has a reference.
export async function openStack(store, onMissing) {
  await store.load();
  const named = new URLSearchParams(location.search).get("stack");
  const about = named ? store.entries.get(`about/${named}`) : store.all("about/").sort((a, b) => b.opened - a.opened)[0];
  if (named && !about) onMissing();
  const id = about?.id ?? newId();
  await store.load(id);
  const stack = new Stack(store, id);
  await stack.loadReference();
  if (stack.about) stack.describe({ opened: Date.now() });
  return stack;
}

export class Stacks {
  #listed = null;
  #isStored = false;

  constructor(stack, attempt, stopReading) {
    Object.assign(this, { stack, stopReading, store: stack.store });
    $("stacks").addEventListener("change", ({ target }) => {
      location.assign(address(target.value));
      target.value = stack.id; // in case the visitor chooses to stay
    });
    $("new-stack").addEventListener("click", attempt(async () => location.assign(await this.#another())));
    $("delete").addEventListener("click", attempt(() => this.#delete()));
    $("forget").addEventListener("click", attempt(() => confirm("Forget every form and stack, with all corrections? This cannot be undone.") && this.#erase()));
  }

  show() {
    const { id, about, pages } = this.stack;
    const abouts = this.store.all("about/").sort((a, b) => b.created - a.created);
    if (this.#isStored && !about) this.#erase(id, address(id)); // another tab deleted it, and this one may have written since
    if (!this.#isStored && about) history.replaceState(null, "", address(id));
    this.#isStored = Boolean(about);
    $("stacks-bar").hidden = !abouts.length;
    $("new-stack").disabled = !pages.length;
    $("delete").disabled = !about;
    $("delete").textContent = this.#isLast() && !pages.length ? "Delete form" : "Delete stack";
    if (this.#listed === (this.#listed = JSON.stringify(abouts))) return;
    const forms = [...new Set(abouts.map(({ form }) => form))].map((form) => abouts.filter((one) => one.form === form));
    $("stacks").replaceChildren(...forms.map((stacks) =>
      html("optgroup", { label: `Form: ${stacks[0].reference ?? "no reference yet"}` }, ...stacks.map((one) => html("option", { value: one.id }, label(one))))));
    $("stacks").value = id;
  }

  // Each reference has a form of its own. One on which nothing was traced was the wrong file, and goes.
  async startForm(reference) {
    const { stack } = this;
    if (!stack.reference) return stack.begin(reference);
    const next = await this.#create(reference);
    return stack.fields.length || stack.pages.length ? location.assign(next) : this.#erase(stack.id, next);
  }

  #isLast() {
    return !this.store.all("about/").some(({ id, form }) => form === this.stack.about?.form && id !== this.stack.id);
  }

  #another() {
    return this.#create(this.stack.reference, this.stack.fields, this.stack.about.form);
  }

  // Resolves to the new stack's address.
  async #create(...beginning) {
    const stack = new Stack(this.store, newId());
    if (!(await stack.begin(...beginning))) throw new Error("this browser cannot keep another stack. Download the spreadsheet, and delete a stack or reload");
    return address(stack.id);
  }

  // A form outlasts its last stack's pages, since tracing it was work too.
  async #delete() {
    const { id, about, pages, fields } = this.stack;
    const what = this.#isLast() && !pages.length
      ? `the form ${about.reference}, with its ${counted(fields.length, "field")}`
      : `this stack, with its ${counted(pages.length, "page")} and ${counted(this.stack.corrections(...fields), "checked value")}`;
    if (!confirm(`Delete ${what}? This cannot be undone.`)) return;
    // If the browser is full, the empty stack cannot be stored, and deleting must still make room.
    const next = this.#isLast() && pages.length ? await this.#another().catch(() => address()) : address();
    await this.#erase(id, next);
  }

  async #erase(id, next = address()) {
    this.stopReading();
    this.store.onChange = () => {};
    await this.store.erase(id);
    location.replace(next);
  }
}
