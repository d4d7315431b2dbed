// The table of pages. Each cell is a button that opens its field.

import { $, html } from "../dom.js";
import { pageName } from "./stack.js";
import { counted } from "./values.js";

const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

const shown = ({ text, status }) => text || (status === "error" ? "not read" : "blank");

// Asks first if the visitor's work would go with it, since a reload ends what can be undone.
export function removeAsking(stack, kind, thing, what) {
  const count = stack.corrections(thing);
  if (!count || confirm(`Remove ${what}, with its ${counted(count, "checked value")}?`)) stack.remove(kind, [thing], `removing ${what}`);
}

export class Table {
  #body = $("table").tBodies[0];
  #rows = new Map(); // `{ look, element }` under each page's id

  constructor(stack, onOpen) {
    Object.assign(this, { stack, onOpen });
    this.#body.addEventListener("keydown", (event) => {
      if (!STEPS[event.key]) return;
      event.preventDefault();
      const [down, across] = STEPS[event.key];
      const cell = event.target.parentElement;
      this.#body.rows[cell.parentElement.sectionRowIndex + down]?.cells[cell.cellIndex + across]?.querySelector("button").focus();
    });
  }

  // Only the rows that have changed are built anew, so that a large table keeps up with typing.
  show() {
    const { pages, fields, rows, cells } = this.stack;
    $("table").tHead.replaceChildren(html("tr", {}, ...["Page", ...fields.map(({ name }) => name)].map((name) => html("th", {}, name))));
    const old = this.#rows;
    this.#rows = new Map(pages.map((page, index) => {
      const look = [page.error, ...rows[index].map((cell) => `${cell.field.id} ${cell.status} ${cell.text}`)].join("\n");
      return [page.id, old.get(page.id)?.look === look ? old.get(page.id) : { look, element: this.#row(page, rows[index]) }];
    }));
    for (const [id, row] of old) if (row !== this.#rows.get(id)) row.element.remove();
    let next = this.#body.firstChild;
    for (const { element } of this.#rows.values()) {
      if (element === next) next = next.nextSibling;
      else this.#body.insertBefore(element, next);
    }
    const count = (wanted) => cells.filter(({ status }) => status === wanted).length;
    const failed = pages.filter(({ error }) => error).length;
    $("summary").textContent = `${counted(pages.length, "page")}${failed ? `, of which ${failed} could not be read` : ""}. ` +
      `${counted(count("uncertain"), "doubtful field")} to check, and ${count("checked")} checked.`;
  }

  // Marks the open cell, and returns its button.
  mark(cell) {
    const button = cell && this.#rows.get(cell.page.id).element.cells[1 + this.stack.fields.indexOf(cell.field)].firstChild;
    this.marked?.removeAttribute("aria-current");
    button?.setAttribute("aria-current", "true");
    return (this.marked = button);
  }

  #row(page, cells) {
    const name = pageName(page);
    const remove = html("button", { "aria-label": `Remove ${name}`, title: "Remove this row", click: () => removeAsking(this.stack, "page", page, `the row ${name}`) }, "×");
    return html(
      "tr",
      {},
      html("th", { scope: "row" }, remove, html("div", {}, name, ...(page.error ? [html("small", { title: page.error }, page.error)] : []))),
      ...cells.map((cell) => html("td", {}, html("button", { class: cell.status, click: () => this.onOpen(cell) }, shown(cell)))),
    );
  }
}
