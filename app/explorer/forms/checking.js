// One field beside its picture, to confirm or correct, and its place on the page.

import { $, svg } from "../dom.js";
import { frame, image } from "./pictures.js";
import { pageName } from "./stack.js";
import { misfit } from "./values.js";

const AROUND = 0.3; // of the box's height, shown on each side of it
const DOUBTS = {
  unclear: "The writing is unclear.",
  several_numbers: "There seems to be more than one number.",
  does_not_fit: "It does not fit the field's digits or decimals.",
  ambiguous_separator: "The separator may mark thousands or decimals.",
  faint: "The ink is faint, and may show through from the back.",
  outside_box: "The writing seems to go on outside the box.",
  outdated: "The box was changed after this was read.",
};

const isSame = (a, b) => a?.page.id === b?.page.id && a?.field.id === b?.field.id;

function inWords({ page, status, reason, reading, check, isCurrent }) {
  const read = reading ? ` It was read as ${reading.text || "blank"}.` : "";
  if (reason === "typed") return `Typed, but not confirmed yet.${check.text === undefined ? read : ` It was checked as ${check.text || "blank"}.`}`;
  if (reason === "moved") return `The box was moved after you checked this.${isCurrent ? ` It now reads as ${reading.text || "blank"}.` : ""}`;
  if (status === "checked") return `Checked.${read}`;
  if (status === "error") return `Not read: ${page.error ?? "the box was drawn later"}. You can type the value.`;
  if (status === "uncertain") return DOUBTS[reason] ?? DOUBTS.unclear;
  return status === "blank" ? "Read as blank." : `Read with a confidence of ${Math.floor(100 * reading.confidence)}%.`;
}

export class Checking {
  #cell = null; // the one that is open
  #refusal = null; // why its value was not confirmed
  #wanted = null; // what the pictures are to show, and
  #drawn = null; // what they do show

  constructor(stack, table) {
    Object.assign(this, { stack, table });
    $("check-form").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#refusal = misfit(this.#cell.text, this.#cell.field);
      if (this.#refusal) this.#reveal();
      else this.#confirm();
    });
    $("insist").addEventListener("click", () => this.#confirm());
    $("value").addEventListener("input", ({ target }) => {
      this.#refusal = null;
      stack.type(this.#cell, target.value);
    });
    $("value").addEventListener("keydown", (event) => {
      // A key that is held down must not confirm fields that nobody has seen.
      if (event.key === "Enter" && (event.repeat || this.#drawn !== this.#wanted)) event.preventDefault();
      if (event.key === "Escape") table.marked.focus();
      if (!["ArrowDown", "ArrowUp"].includes(event.key)) return;
      event.preventDefault();
      this.open(this.#next(event.key === "ArrowUp") ?? this.#cell);
    });
  }

  // After the stack has changed. If no field is open, the first doubtful one opens, and takes only an idle keyboard.
  refresh() {
    this.#cell = this.stack.cells.find((cell) => isSame(cell, this.#cell));
    const first = !this.#cell && this.#next();
    if (first && !$("trace-card").open && !document.activeElement.matches("input, select, tbody *")) return this.open(first);
    if (first) [this.#cell, this.#refusal] = [first, null];
    return this.#show();
  }

  open(wanted) {
    [this.#cell, this.#refusal] = [this.stack.cells.find((cell) => isSame(cell, wanted)), null];
    this.#reveal();
    if (!this.#cell) return;
    $("value").focus({ preventScroll: true });
    $("value").select();
  }

  #reveal() {
    this.#show();
    if (this.#cell) for (const element of [this.table.marked, $("check-form")]) element.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  #show() {
    const cell = this.#cell;
    this.table.mark(cell);
    $("checking").textContent = cell ? `${cell.field.name} on ${pageName(cell.page)}` : "";
    $("check-form").hidden = !cell;
    $("nothing-open").hidden = Boolean(cell);
    $("nothing-open").textContent = this.stack.pages.length
      ? "No doubtful field is left. Choose any cell to see it on its page."
      : "Each doubtful field will appear here, beside its picture.";
    this.#draw(cell);
    if (!cell) return;
    const value = cell.check.typed ?? cell.text;
    if ($("value").value !== value) {
      $("value").value = value;
      if (document.activeElement === $("value")) $("value").select();
    }
    $("doubt").textContent = this.#refusal ?? inWords(cell);
    $("doubt").classList.toggle("refused", Boolean(this.#refusal));
    $("insist").hidden = !this.#refusal;
  }

  async #draw(cell) {
    const wanted = JSON.stringify([cell?.page, cell?.field.id, this.stack.fields.map(({ box }) => box)]);
    if (wanted === this.#wanted) return;
    [this.#wanted, this.#drawn] = [wanted, null];
    $("crop-frame").classList.toggle("whole", !cell?.reading);
    for (const id of ["crop", "page"]) $(id).replaceChildren();
    const picture = cell && (await this.stack.picture(cell.page));
    if (wanted !== this.#wanted) return;
    this.#drawn = wanted;
    if (picture && cell.reading) this.#drawField(picture, cell);
    else if (picture) this.#drawWhole(picture, cell.field);
  }

  // The box is shown where it is now, and upright, however its page lay.
  #drawField(picture, { page, field, reading }) {
    frame($("page"), picture);
    $("page").replaceChildren(image(picture), ...this.stack.fields.filter(({ id }) => page.readings[id]).map((other) => svg("polygon", {
      points: page.readings[other.id].corners.join(" "),
      class: other.id === field.id ? "chosen" : "",
      click: () => this.open({ page, field: other }),
    })));
    const { width: across, height: down, aspect } = this.stack.reference?.picture ?? picture;
    const squared = (box) => box.map((edge, index) => (index % 2 ? edge : (edge * aspect * down) / across));
    const sized = ([left, top, right, bottom]) => [left, top, right - left, bottom - top];
    const [[left, top, width, height], [x, y, wide, high]] = [reading.box, field.box].map(squared).map(sized);
    const [corner, right, , below] = reading.corners;
    const along = (end, length) => end.map((value, axis) => (value - corner[axis]) / length);
    const toPage = new DOMMatrix([...along(right, width), ...along(below, height), ...corner]).translate(-left, -top);
    const margin = AROUND * high;
    $("crop").setAttribute("viewBox", `${x - margin} ${y - margin} ${wide + 2 * margin} ${high + 2 * margin}`);
    $("crop").setAttribute("preserveAspectRatio", "xMidYMid");
    $("crop").replaceChildren(image(picture, { transform: toPage.inverse() }), svg("rect", { x, y, width: wide, height: high }));
  }

  // Nobody knows where the field is, so the whole page can be scrolled, from where the reference has it.
  #drawWhole(picture, { box: [left, top, right, bottom] }) {
    frame($("crop"), picture);
    $("crop").setAttribute("preserveAspectRatio", "none");
    $("crop").replaceChildren(image(picture));
    const [view, { width, height }] = [$("crop-frame"), this.stack.reference?.picture ?? picture];
    view.scrollTo(((left + right) / width * view.scrollWidth - view.clientWidth) / 2, ((top + bottom) / height * view.scrollHeight - view.clientHeight) / 2);
  }

  #confirm() {
    this.stack.confirm(this.#cell);
    const next = this.#next();
    this.open(next);
    if (!next) $("download").focus();
  }

  // The next doubtful cell, from the open one onwards and round again. A page that is being typed in comes first.
  #next(backwards = false) {
    const cells = backwards ? [...this.stack.cells].reverse() : this.stack.cells;
    const after = 1 + cells.findIndex((cell) => isSame(cell, this.#cell));
    const isUnread = ({ page, status }) => status === "error" && page.id === this.#cell?.page.id && !this.#cell.reading;
    return cells.slice(after).find((cell) => cell.status === "uncertain" || isUnread(cell)) ?? cells.find(({ status }) => status === "uncertain");
  }
}
