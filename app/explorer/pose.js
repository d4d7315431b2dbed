// The chosen pose: its named values and its other numbers, with sliders where a decoder can redraw it.

import { OneAtATime } from "./api.js";
import { $, html } from "./dom.js";
import { inUnits } from "./measures.js";
import { clearProblem } from "./problems.js";

const REACH = 0.4; // each way from the image's own value
const NAMED_REACH = 0.25; // of the pose's length: about two standard deviations of the training images
const PRESENT = 0.3; // a shorter capsule was not taught its named values

// A control has the `dimensions` that it sets. `at` gives their values and its words, for a place from -1 to 1.
const numbered = (d, pose) => ({
  name: String(d),
  label: `Dimension ${d}`,
  dimensions: [d],
  at: (place) => ({ values: [pose[d] + REACH * place], words: (pose[d] + REACH * place).toFixed(2) }),
});

function plain(attribute, pose) {
  const { name, dimension: d, unit, scale, offset } = attribute;
  const length = Math.hypot(...pose);
  const least = unit === "pixels" ? -offset / scale : -Infinity; // no size is negative
  const at = (place) => {
    const share = Math.max(least, pose[d] / length + NAMED_REACH * place);
    return { values: [share * length], words: inUnits(attribute, offset + scale * share) };
  };
  return { name, label: name, dimensions: [d], at };
}

function wrapping(attribute, pose) {
  const { name, dimension: d, period } = attribute;
  const at = (place) => {
    const [angle, length] = [Math.atan2(pose[d + 1], pose[d]) + Math.PI * place, Math.hypot(pose[d], pose[d + 1])];
    const words = inUnits(attribute, period * ((angle / (2 * Math.PI) + 1) % 1));
    return { values: [length * Math.cos(angle), length * Math.sin(angle)], words };
  };
  return { name, label: name, dimensions: [d, d + 1], at };
}

// From the middle, to the left for a negative share of the whole bar.
function signedBar(share) {
  const bar = html("span", { class: "bar" });
  Object.assign(bar.style, { width: `${50 * Math.abs(share)}%`, marginLeft: `${50 + 50 * Math.min(share, 0)}%` });
  return html("span", { class: "track signed" }, bar);
}

export class PoseEditor {
  #redraws = new OneAtATime((busy) => $("redrawn").classList.toggle("outdated", busy));
  #shown = null;

  constructor(api, fail) {
    Object.assign(this, { api, fail });
    $("reset-pose").addEventListener("click", () => this.show(this.#shown));
  }

  // `drawing` is the pose's reconstruction, if the answer came with it. `note` says what its numbers mean.
  show(shown) {
    const { model, label, pose, drawing, note = "" } = (this.#shown = shown);
    const [canRedraw, isPresent] = [Boolean(model.architecture.decoder), Math.hypot(...pose) >= PRESENT];
    this.clear();
    this.pose = [...pose];
    $("pose-title").textContent = `Pose of ${label}`;
    $("reconstruction").hidden = $("reset-pose").hidden = !canRedraw;
    $("redrawn").classList.toggle("wordy", !canRedraw);
    $("pose-hint").textContent = (isPresent ? "" : "This class is hardly present, so its pose means little. ") + note + (canRedraw
      ? "Redrawn from these 16 numbers. Move one to see what it means."
      : "The bars are on the scale of the longest. This model has no decoder to redraw a pose.");
    const named = (isPresent ? model.attributes ?? [] : []).map((one) => (one.period ? wrapping : plain)(one, pose));
    const others = [...pose.keys()].filter((d) => !named.some(({ dimensions }) => dimensions.includes(d)));
    const longest = Math.max(...others.map((d) => Math.abs(pose[d]))) || 1;
    $("named").replaceChildren(...named.map((control) => this.#row(control, canRedraw ? null : "")));
    $("sliders").replaceChildren(...others.map((d) => this.#row(numbered(d, pose), canRedraw ? null : signedBar(pose[d] / longest))));
    if (drawing) this.#draw(drawing);
    else if (canRedraw) this.#redraw();
  }

  // Drops all that belongs to the pose on show.
  clear() {
    this.#redraws.cancel();
    this.#draw(null);
  }

  // `fixed` stands in place of a slider.
  #row({ name, label, dimensions, at }, fixed) {
    const number = html("span", {}, at(0).words);
    const move = ({ target }) => {
      const { values, words } = at(target.valueAsNumber);
      dimensions.forEach((d, k) => (this.pose[d] = values[k]));
      number.textContent = target.ariaValueText = words;
      this.#redraw();
    };
    const slider = { type: "range", min: -1, max: 1, step: 0.025, value: 0, "aria-label": label, input: move };
    return html("label", {}, name, fixed ?? html("input", slider), number);
  }

  #redraw() {
    const { model, label } = this.#shown;
    this.#redraws.queue((signal) => this.api.call("reconstruct", {
      body: JSON.stringify({ model: model.name, label, pose: this.pose }),
      headers: { "Content-Type": "application/json" },
      signal,
      as: "blob",
    }).then(
      (png) => () => this.#draw(URL.createObjectURL(png)),
      (error) => () => {
        this.#draw(null);
        this.fail(error, "pose", () => this.#redraw());
      },
    ));
  }

  #draw(url) {
    clearProblem("pose");
    URL.revokeObjectURL($("reconstruction").src);
    if (url) $("reconstruction").src = url;
    else $("reconstruction").removeAttribute("src");
  }
}
