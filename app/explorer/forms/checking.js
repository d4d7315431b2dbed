// One field beside its picture, to confirm or correct, and its place on the page.

import { $, svg } from "../dom.js";
import { frame, image } from "./pictures.js";
import { pageName } from "./table.js";

const NUMBER = /^(-?\.?\d+(\.\d+)*)?$/;
const AROUND = 0.3; // of the box's height, shown on each side of it
const DOUBTS = {
  unclear: "The writing is unclear.",
  several_numbers: "There seems to be more than one number.",
  does_not_fit: "It does not fit the field's digits or decimals.",
  ambiguous_separator: "The separator may mark thousands or decimals.",
};

function inWords({ status, reading }) {
  if (status === "checked") return `Checked. It was read as ${reading.text || "blank"}.`;
  if (status === "uncertain") return DOUBTS[reading.reason] ?? DOUBTS.unclear;
  return status === "blank" ? "Read as blank." : `Read with a confidence of ${Math.floor(100 * reading.confidence)}%.`;
}

export class Checking {
  #open = null; // `{ page, field }`, with no field for a page that failed

  constructor(stack, table, fields) {
    Object.assign(this, { stack, table, fields });
    $("check-form").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#confirm();
    });
    $("value").addEventListener("input", ({ target }) => stack.check(this.#open.page, this.#open.field, { draft: target.value }));
    $("value").addEventListener("keydown", (event) => {
      // A key that is held down must not confirm fields that nobody has seen.
      if (event.key === "Enter" && (event.repeat || !$("crop").firstChild)) event.preventDefault();
      if (event.key === "Escape") table.mark(this.#open.page, this.#open.field).focus();
      if (!["ArrowDown", "ArrowUp"].includes(event.key)) return;
      event.preventDefault();
      const next = this.#nextDoubtful(event.key === "ArrowUp");
      if (next) this.open(next.page, next.field);
    });
  }

  // After the table has changed. It opens the first doubtful field if none is open, and takes only an idle keyboard.
  refresh(changedPage) {
    const { page, field } = this.#open ?? {};
    const isThere = this.stack.pages.includes(page) && (!field || this.fields().includes(field));
    if (isThere && changedPage !== page) return this.table.mark(page, field);
    const shown = isThere ? this.#open : this.#nextDoubtful();
    return this.open(shown?.page, shown?.field, !document.activeElement.matches("input, svg, td *"));
  }

  async open(page, field, takesKeyboard = true) {
    const open = (this.#open = page ? { page, field } : null);
    const cell = field && this.stack.cell(page, field);
    this.table.reveal(page, field);
    $("checking").textContent = page ? [field?.name, pageName(page)].filter(Boolean).join(" on ") : "";
    $("check-form").hidden = !cell?.reading;
    $("nothing-open").textContent = cell?.reading ? "" : this.#whyNothing(page);
    for (const id of ["crop", "page"]) $(id).replaceChildren();
    if (cell?.reading) {
      $("value").value = cell.draft ?? cell.text;
      $("doubt").textContent = inWords(cell);
      if (takesKeyboard) {
        $("value").focus();
        $("value").select();
      }
    }
    const picture = page && (await this.stack.picture(page));
    if (picture && open === this.#open) this.#draw(picture, page, cell);
  }

  #whyNothing(page) {
    if (page) return page.error ? `Not read: ${page.error}.` : "This box was drawn after the page was read. Drop its file again.";
    return this.stack.pages.length
      ? "No doubtful field is left. Choose any cell to see it on its page."
      : "Each doubtful field will appear here, beside its picture.";
  }

  #draw(picture, page, cell) {
    frame($("page"), picture);
    $("page").replaceChildren(image(picture), ...this.fields().filter(({ id }) => page.readings[id]).map((field) => svg("polygon", {
      points: page.readings[field.id].corners.join(" "),
      class: field === cell?.field ? "chosen" : "",
      click: () => this.open(page, field),
    })));
    if (!cell?.reading) return;
    // The field is shown upright, however its page lay.
    const [[x, y], right, , below] = cell.reading.corners;
    const widened = (picture.aspect * picture.height) / picture.width;
    const [width, height] = [right, below].map(([endX, endY]) => Math.hypot(widened * (endX - x), endY - y));
    const toPage = new DOMMatrix([(right[0] - x) / width, (right[1] - y) / width, (below[0] - x) / height, (below[1] - y) / height, x, y]);
    const margin = AROUND * height;
    $("crop").setAttribute("viewBox", `${-margin} ${-margin} ${width + 2 * margin} ${height + 2 * margin}`);
    $("crop").replaceChildren(
      image(picture, { transform: toPage.inverse() }),
      svg("polygon", { class: "chosen", points: `0,0 ${width},0 ${width},${height} 0,${height}` }),
    );
  }

  #confirm() {
    const { page, field } = this.#open;
    const typed = $("value").value.trim();
    const asNumber = typed.replaceAll(/\s/g, "").replaceAll(",", ".").replace("−", "-");
    this.stack.check(page, field, { text: NUMBER.test(asNumber) ? asNumber : typed });
    this.table.update(page);
    const next = this.#nextDoubtful();
    this.open(next?.page, next?.field);
    if (!next) $("download").focus();
  }

  // From the open cell onwards, and round again.
  #nextDoubtful(backwards = false) {
    const cells = this.stack.cells(this.fields());
    if (backwards) cells.reverse();
    const after = 1 + cells.findIndex(({ page, field }) => page === this.#open?.page && field === this.#open?.field);
    return [...cells.slice(after), ...cells.slice(0, after)].find(({ status }) => status === "uncertain");
  }
}
