// The table of pages. Each cell is a button that opens its field.

import { $, html } from "../dom.js";

const WORDS = { blank: "blank", unread: "not read" };
const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const pageName = ({ path, number, isAlone }) => (isAlone ? path : `${path}, page ${number}`);

export class Table {
  #fields = [];
  #body = $("table").tBodies[0];

  constructor(stack, onOpen) {
    this.stack = stack;
    this.onOpen = onOpen;
    this.#body.addEventListener("keydown", (event) => {
      if (!STEPS[event.key]) return;
      event.preventDefault();
      const [down, across] = STEPS[event.key];
      const cell = event.target.parentElement;
      this.#button(cell.parentElement.sectionRowIndex + down, cell.cellIndex - 1 + across)?.focus();
    });
  }

  show(fields) {
    this.#fields = fields;
    $("table").tHead.replaceChildren(html("tr", {}, ...["Page", ...fields.map(({ name }) => name)].map((name) => html("th", {}, name))));
    this.#body.replaceChildren(...this.stack.pages.map((page) => this.#row(page)));
    this.#summarise();
  }

  update(page) {
    const old = this.#body.rows[this.stack.pages.indexOf(page)];
    if (old) old.replaceWith(this.#row(page));
    else this.#body.append(this.#row(page));
    this.#summarise();
  }

  // Marks the open cell, and returns its button.
  mark(page, field) {
    this.#body.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const button = this.#button(this.stack.pages.indexOf(page), this.#fields.indexOf(field));
    button?.setAttribute("aria-current", "true");
    return button;
  }

  // Marks a cell, and scrolls the table to it, but not the window.
  reveal(page, field) {
    const button = this.mark(page, field);
    if (!button) return;
    const [cell, view] = [button, $("table-frame")].map((element) => element.getBoundingClientRect());
    const beyond = (start, end, first, last) => Math.min(0, start - first) || Math.max(0, end - last);
    $("table-frame").scrollBy(beyond(cell.left, cell.right, view.left, view.right - 20), beyond(cell.top, cell.bottom, view.top + 40, view.bottom - 20));
  }

  #button(row, column) {
    const buttons = this.#body.rows[row]?.querySelectorAll("button") ?? [];
    return buttons[Math.max(0, Math.min(column, buttons.length - 1))];
  }

  #row(page) {
    const button = (status, text, field) => html("button", { class: status, click: () => this.onOpen(page, field) }, text);
    const cells = page.error
      ? [html("td", { colspan: Math.max(1, this.#fields.length) }, button("error", `Not read: ${page.error}`))]
      : this.#fields.map((field) => {
        const { status, text } = this.stack.cell(page, field);
        return html("td", {}, button(status, text || (status === "checked" ? WORDS.blank : WORDS[status] ?? ""), field));
      });
    return html("tr", {}, html("th", { scope: "row" }, pageName(page)), ...cells);
  }

  #summarise() {
    const { pages } = this.stack;
    const statuses = this.stack.cells(this.#fields).map(({ status }) => status);
    const count = (wanted) => statuses.filter((status) => status === wanted).length;
    const failed = pages.filter(({ error }) => error).length;
    document.body.classList.toggle("has-pages", pages.length > 0);
    $("summary").textContent = `${counted(pages.length, "page")}${failed ? `, of which ${failed} could not be read` : ""}. ` +
      `${counted(count("uncertain"), "doubtful field")} to check, and ${count("checked")} checked.`;
  }
}
