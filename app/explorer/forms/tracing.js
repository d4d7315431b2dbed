// Drawing, moving and naming the boxes. A field is `{ id, name, box, digits, decimals }`.

import { $, html, svg } from "../dom.js";
import { frame, image } from "./pictures.js";

const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SMALLEST = 4; // pixels a side. A smaller drag is a click.

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const newId = () => crypto.getRandomValues(new Uint32Array(2)).join("-");

export class Tracing {
  fields = [];
  #picture = null;
  #chosen = null;
  #boxes = svg("g");

  constructor(onChange) {
    this.onChange = onChange;
    $("sheet").addEventListener("pointerdown", (event) => event.button === 0 && this.#drag(event));
    $("sheet").addEventListener("keydown", (event) => this.#key(event));
    $("zoom").addEventListener("input", ({ target }) => {
      $("sheet").style.width = `${target.value}%`;
      this.#drawBoxes();
    });
    $("add-field").addEventListener("click", () => this.#addBelow());
  }

  show(picture, fields = this.fields) {
    [this.#picture, this.fields] = [picture, fields];
    if (picture) {
      frame($("sheet"), picture);
      $("sheet").replaceChildren(image(picture), this.#boxes);
    }
    this.#list();
  }

  // A field that keeps its name keeps what was read for it.
  load(fields) {
    this.show(this.#picture, fields.map((field) => ({ ...field, id: this.fields.find(({ name }) => name === field.name)?.id ?? newId() })));
    this.onChange();
  }

  #add(box, like = {}) {
    let number = this.fields.length + 1;
    while (this.fields.some(({ name }) => name === `field ${number}`)) number += 1;
    this.#chosen = { digits: "", decimals: "", ...like, id: newId(), name: `field ${number}`, box };
    this.fields.push(this.#chosen);
  }

  #addBelow() {
    const { width, height } = this.#picture;
    const like = this.#chosen ?? this.fields.at(-1);
    const box = like?.box ?? [0.4 * width, 0.05 * height, 0.6 * width, 0.09 * height].map(Math.round);
    this.#add(this.#shifted(box, 0, box[3] - box[1]), like);
    this.#name();
  }

  // Hands the keyboard to the newest field's name.
  #name() {
    this.#list();
    this.onChange();
    const input = $("fields").lastChild.firstChild;
    input.focus();
    input.select();
  }

  #remove(field) {
    this.fields = this.fields.filter((other) => other !== field);
    this.#chosen = null;
    this.#list();
    this.onChange();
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
    const field = this.fields.find((one) => one.id === id);
    const before = field?.box;
    const fixed = stays ? before.slice(+stays, +stays + 2) : start;
    const ended = new AbortController();
    this.#choose(field ?? null);
    window.addEventListener("pointermove", (move) => {
      const [x, y] = this.#point(move);
      const spanned = [Math.min(x, fixed[0]), Math.min(y, fixed[1]), Math.max(x, fixed[0]), Math.max(y, fixed[1])];
      if (field && !stays) field.box = this.#shifted(before, x - start[0], y - start[1]);
      else if (spanned[2] - spanned[0] < SMALLEST || spanned[3] - spanned[1] < SMALLEST) return;
      else if (this.#chosen) this.#chosen.box = spanned;
      else this.#add(spanned);
      this.#drawBoxes();
    }, ended);
    for (const type of ["pointerup", "pointercancel"]) {
      window.addEventListener(type, () => {
        ended.abort();
        if (field) this.#changeBox(field.box);
        else if (this.#chosen) this.#name();
      }, ended);
    }
  }

  #key(event) {
    if (!this.#chosen) return;
    if (["Delete", "Backspace"].includes(event.key)) return this.#remove(this.#chosen);
    if (!STEPS[event.key]) return;
    event.preventDefault();
    const [x, y] = STEPS[event.key].map((step) => step * Math.ceil(this.#picture.width / 1000));
    const [left, top, right, bottom] = this.#chosen.box;
    const { width, height } = this.#picture;
    const sized = [left, top, clamp(right + x, left + SMALLEST, width), clamp(bottom + y, top + SMALLEST, height)];
    this.#changeBox(event.shiftKey ? sized : this.#shifted(this.#chosen.box, x, y));
  }

  #changeBox(box) {
    this.#chosen.box = box;
    this.#drawBoxes();
    $("sheet").focus({ preventScroll: true });
    this.onChange();
  }

  #choose(field) {
    this.#chosen = field;
    this.fields.forEach((one, index) => $("fields").children[index].classList.toggle("chosen", one === field));
    this.#drawBoxes();
  }

  #drawBoxes() {
    if (!this.#picture) return;
    const unit = this.#picture.width / (10 * $("zoom").value); // about a pixel of the screen
    this.#boxes.replaceChildren(...this.fields.map((field) => {
      const [left, top, right, bottom] = field.box;
      const handle = (x, y, stays) =>
        svg("rect", { class: "handle", x: x - 5 * unit, y: y - 5 * unit, width: 10 * unit, height: 10 * unit, "data-id": field.id, "data-stays": stays });
      return svg(
        "g",
        { class: field === this.#chosen ? "chosen" : "" },
        svg("rect", { class: "box", x: left, y: top, width: right - left, height: bottom - top, "data-id": field.id }),
        svg("text", { x: left + 6 * unit, y: top + 2 * unit, "font-size": 12 * unit }, field.name),
        handle(left, top, 2),
        handle(right, bottom, 0),
      );
    }));
  }

  #list() {
    $("fields").replaceChildren(...this.fields.map((field) => {
      const input = (property, rules) => html("input", {
        ...rules,
        value: field[property],
        "aria-label": property,
        focus: () => {
          this.#choose(field);
          this.#boxes.querySelector(".chosen").scrollIntoView({ block: "nearest", inline: "nearest" });
        },
        input: ({ target }) => {
          field[property] = target.value.trim().replaceAll(/\s+/g, " ");
          this.#drawBoxes();
          this.onChange();
        },
      });
      return html(
        "div",
        {},
        input("name", { required: "" }),
        input("digits", { pattern: "\\d+(-\\d+)?" }),
        input("decimals", { pattern: "\\d+" }),
        html("button", { "aria-label": "Remove this field", click: () => this.#remove(field) }, "×"),
      );
    }));
    this.#choose(this.fields.includes(this.#chosen) ? this.#chosen : null);
  }
}
