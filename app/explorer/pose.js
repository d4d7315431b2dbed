// Sixteen sliders on the winning pose, and its reconstruction.

import { Newest, throttled } from "./api.js";
import { $, html } from "./dom.js";

const REACH = 0.4; // each way from the image's own value

export class PoseEditor {
  #redraws = new Newest();

  constructor(api, fail) {
    this.redraw = throttled(() => {
      const { model, label } = this.explanation;
      const request = api.call("reconstruct", {
        parameters: { model },
        body: JSON.stringify({ label, pose: this.pose }),
        headers: { "Content-Type": "application/json" },
      });
      this.#redraws.run(request.then((reply) => reply.blob()), (png) => this.#draw(URL.createObjectURL(png)), fail);
    }, 40);
    $("reset-pose").addEventListener("click", () => this.show(this.explanation));
  }

  show(explanation) {
    this.#redraws.dropPending();
    this.explanation = explanation;
    $("pose-card").hidden = explanation.label === null;
    if (explanation.label === null) return;
    const canRedraw = explanation.reconstruction !== null;
    this.pose = [...explanation.poses[explanation.label_index]];
    $("pose-title").textContent = `Pose of ${explanation.label}`;
    $("reconstruction").hidden = $("reset-pose").hidden = !canRedraw;
    $("pose-hint").textContent = canRedraw
      ? "Redrawn from these 16 numbers. Move one to see what it means."
      : "This model has no decoder, so a pose cannot be redrawn.";
    if (canRedraw) this.#draw(explanation.reconstruction);
    $("sliders").replaceChildren(...this.pose.map((value, d) => this.#slider(value, d, canRedraw)));
  }

  #slider(value, d, enabled) {
    const number = html("span", {}, value.toFixed(2));
    const input = html("input", { type: "range", min: -REACH, max: REACH, step: 0.01, value: 0, "aria-label": `Dimension ${d}` });
    input.disabled = !enabled;
    input.addEventListener("input", () => {
      this.pose[d] = value + input.valueAsNumber;
      number.textContent = input.ariaValueText = this.pose[d].toFixed(2);
      this.redraw();
    });
    return html("label", {}, String(d), input, number);
  }

  #draw(url) {
    URL.revokeObjectURL($("reconstruction").src);
    $("reconstruction").src = url;
  }
}
