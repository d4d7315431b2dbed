// Drawing, moving and naming the boxes.

import { $, html, svg } from "../dom.js";
import { frame, image } from "./pictures.js";
import { removeAsking } from "./table.js";
import { counted, faultOf } from "./values.js";

const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SMALLEST = 4; // pixels a side
const SLIP = 4; // pixels of the screen. A shorter drag is a click.
const PARTS = ["name", "digits", "decimals"];

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const tidy = (text) => text.replaceAll(/[\s\0-\x1f]+/g, " ").trim();

export class Tracing {
  #picture = null;
  #chosenId = null;
  #dragged = null; // `{ id, box }` until the pointer lets go. A new box has no id.
  #listed = ""; // the ids of the fields that have their inputs
  #boxes = svg("g");

  constructor(stack) {
    this.stack = stack;
    $("sheet").addEventListener("pointerdown", (event) => event.button === 0 && event.isPrimary && this.#drag(event));
    $("sheet").addEventListener("keydown", (event) => this.#key(event));
    $("zoom").addEventListener("input", ({ target }) => {
      $("sheet").style.width = `${target.value}%`;
      this.#drawBoxes();
    });
    $("add-field").addEventListener("click", () => this.#addBelow());
  }

  get #chosen() {
    return this.stack.fields.find(({ id }) => id === this.#chosenId);
  }

  show() {
    const picture = this.stack.reference?.picture;
    if (!picture) return;
    if (picture !== this.#picture) {
      frame($("sheet"), (this.#picture = picture));
      $("sheet").replaceChildren(image(picture), this.#boxes);
    }
    this.#list();
    this.#drawBoxes();
  }

  // The boxes of a CSV. Returns whether they are as the file has them, and so can be used unseen.
  load({ fields, reference_size: traced }) {
    const [size, old] = [[this.#picture.width, this.#picture.height], this.stack.fields];
    const scaled = (edge, index) => Math.round((edge * size[index % 2]) / (traced ?? size)[index % 2]);
    const placed = fields.map((field) => ({ ...field, box: field.box.map(scaled) }));
    const outside = placed.find(({ box }) => box[2] > size[0] || box[3] > size[1]);
    if (outside) throw new Error(`the box “${outside.name}” lies outside this reference: open the page on which it was traced`);
    const look = (field) => `${PARTS.map((part) => field[part])} ${field.box}`;
    const lost = old.filter((field) => !placed.map(look).includes(look(field)));
    const checked = this.stack.corrections(...lost);
    const question = `This changes or removes ${counted(lost.length, "field")} that you have here${checked ? `, with ${counted(checked, "checked value")}` : ""}. Go on?`;
    if (lost.length && !confirm(question)) return false;
    this.stack.replaceFields(placed);
    const isScaled = `${traced ?? size}` !== `${size}`;
    $("scaled").textContent = isScaled ? `These boxes were traced on a page of ${traced.join("x")} pixels, and are now scaled to ${size.join("x")}. Check that each lies on its field.` : "";
    if (isScaled) $("trace-card").open = true;
    return !isScaled;
  }

  // Hands the keyboard to the new field's name.
  #add(parts) {
    this.#chosenId = this.stack.addField(parts).id;
    const input = $("fields").lastChild.firstChild;
    input.focus();
    input.select();
  }

  #addBelow() {
    const { width, height } = this.#picture;
    const like = this.#chosen ?? this.stack.fields.at(-1);
    const box = like?.box ?? [0.4 * width, 0.05 * height, 0.6 * width, 0.09 * height].map(Math.round);
    this.#add({ ...like, box: this.#shifted(box, 0, box[3] - box[1]) });
  }

  #remove(id) {
    const field = this.stack.fields.find((one) => one.id === id);
    removeAsking(this.stack, "field", field, `the box “${field.name}”`);
  }

  #shifted([left, top, right, bottom], x, y) {
    x = clamp(x, -left, this.#picture.width - right);
    y = clamp(y, -top, this.#picture.height - bottom);
    return [left + x, top + y, right + x, bottom + y];
  }

  #point({ clientX, clientY }) {
    const { left, top, width, height } = $("sheet").getBoundingClientRect();
    const along = (share, length) => Math.round(clamp(share, 0, 1) * length);
    return [along((clientX - left) / width, this.#picture.width), along((clientY - top) / height, this.#picture.height)];
  }

  // Drawing a box and sizing one are the same drag: one corner stays, and the other follows the pointer.
  #drag(event) {
    event.preventDefault();
    const { id, stays } = event.target.dataset;
    const start = this.#point(event);
    const before = this.stack.fields.find((field) => field.id === id)?.box;
    const fixed = stays ? before.slice(+stays, +stays + 2) : start;
    const ended = new AbortController();
    this.#choose(id);
    $("sheet").focus({ preventScroll: true });
    window.addEventListener("pointermove", (move) => {
      if (!this.#dragged && Math.hypot(move.clientX - event.clientX, move.clientY - event.clientY) < SLIP) return;
      const [x, y] = this.#point(move);
      const spanned = [Math.min(x, fixed[0]), Math.min(y, fixed[1]), Math.max(x, fixed[0]), Math.max(y, fixed[1])];
      if (before && !stays) this.#dragged = { id, box: this.#shifted(before, x - start[0], y - start[1]) };
      else if (spanned[2] - spanned[0] >= SMALLEST && spanned[3] - spanned[1] >= SMALLEST) this.#dragged = { id, box: spanned };
      this.#drawBoxes();
    }, ended);
    for (const type of ["pointerup", "pointercancel"]) {
      window.addEventListener(type, () => {
        const box = type === "pointerup" && this.#dragged?.box;
        ended.abort();
        this.#dragged = null;
        if (box && id) this.stack.changeField({ id }, "box", box);
        else if (box) this.#add({ box });
        this.#drawBoxes();
      }, ended);
    }
  }

  #key(event) {
    const field = this.#chosen;
    if (!field) return;
    if (["Delete", "Backspace"].includes(event.key)) return this.#remove(field.id);
    if (!STEPS[event.key]) return;
    event.preventDefault();
    const { width, height } = this.#picture;
    const [x, y] = STEPS[event.key].map((step) => step * Math.ceil(width / 1000));
    const [left, top, right, bottom] = field.box;
    const sized = [left, top, clamp(right + x, left + SMALLEST, width), clamp(bottom + y, top + SMALLEST, height)];
    this.stack.changeField(field, "box", event.shiftKey ? sized : this.#shifted(field.box, x, y));
  }

  #choose(id) {
    this.#chosenId = id;
    this.show();
  }

  #drawBoxes() {
    const unit = this.#picture.width / (10 * $("zoom").value); // about a pixel of the screen
    const fields = [...this.stack.fields, ...(this.#dragged && !this.#dragged.id ? [{ name: "" }] : [])];
    this.#boxes.replaceChildren(...fields.map((field) => {
      const [left, top, right, bottom] = (this.#dragged && this.#dragged.id === field.id ? this.#dragged : field).box;
      const handle = (x, y, stays) =>
        svg("rect", { class: "handle", x: x - 5 * unit, y: y - 5 * unit, width: 10 * unit, height: 10 * unit, "data-id": field.id, "data-stays": stays });
      return svg(
        "g",
        { class: field.id === this.#chosenId ? "chosen" : "" },
        svg("rect", { class: "box", x: left, y: top, width: right - left, height: bottom - top, "data-id": field.id }),
        svg("text", { x: left + 6 * unit, y: top + 2 * unit, "font-size": 12 * unit }, field.name),
        handle(left, top, 2),
        handle(right, bottom, 0),
      );
    }));
  }

  // The inputs stay while their fields do, so that the keyboard keeps its place.
  #list() {
    const { fields } = this.stack;
    if (this.#listed !== (this.#listed = fields.map(({ id }) => id).join())) $("fields").replaceChildren(...fields.map(({ id }) => this.#inputs(id)));
    fields.forEach((field, index) => {
      const row = $("fields").children[index];
      const [faulty, why] = faultOf(field) ?? [];
      row.classList.toggle("chosen", field.id === this.#chosenId);
      PARTS.forEach((part, column) => {
        const input = row.children[column];
        if (tidy(input.value) !== field[part]) input.value = field[part];
        input.setCustomValidity((input.title = part === faulty ? why : ""));
      });
    });
  }

  #inputs(id) {
    const input = (part) => html("input", {
      "aria-label": part,
      focus: () => {
        this.#choose(id);
        this.#boxes.querySelector(".chosen").scrollIntoView({ block: "nearest", inline: "nearest" });
      },
      input: ({ target }) => this.stack.changeField({ id }, part, tidy(target.value)),
    });
    return html("div", {}, ...PARTS.map(input), html("button", { "aria-label": "Remove this field", click: () => this.#remove(id) }, "×"));
  }
}
