// What a pose measures: each value with its margin, and an angle as an arrow on the picture.

import { svg } from "./dom.js";

const ARROW = 0.42; // its length, as a share of what the network read
const SENSE = { clockwise: 1, anticlockwise: -1 };

export const measuresOf = ({ attributes }) => attributes.filter(({ margins }) => margins.length);
const measured = ({ model, answer }) => measuresOf(model).filter(({ name }) => name in answer.margins);

// A measure has four figures over its range. A digit's strokes are known only roughly.
export function inUnits({ unit, scale, period, margins }, value) {
  const decimals = margins?.length ? Math.max(0, 3 - Math.floor(Math.log10(period ?? Math.abs(scale)))) : 1;
  return `${value.toFixed(decimals)} ${unit}`.trim();
}

export const measuresInWords = (model, answer) => measured({ model, answer }).map((measure) => [
  `${measure.name} ${inUnits({ ...measure, unit: "" }, answer.attributes[measure.name])}`,
  inUnits(measure, answer.margins[measure.name]),
].join("\u00a0±\u00a0"));

// Only a measure that turns with the picture is an angle in it. The marks are in pixels of the upload.
export function measureMarks(view) {
  const { attributes, margins, source_box: [left, top, right, bottom] } = view.answer;
  const length = ARROW * Math.min(right - left, bottom - top);
  return measured(view).filter(({ turning }) => turning).map(({ name, period, turning }) => {
    const half = Math.min((2 * Math.PI * margins[name]) / period, 0.999 * Math.PI);
    const [x, y] = [Math.sin(half), -Math.cos(half)];
    const degrees = (SENSE[turning] * 360 * attributes[name]) / period;
    return svg(
      "g",
      { class: "angle", transform: `translate(${(left + right) / 2} ${(top + bottom) / 2}) rotate(${degrees}) scale(${length})` },
      svg("path", { class: "wedge", d: `M0 0L${-x} ${y}A1 1 0 0 1 0 -1A1 1 0 0 1 ${x} ${y}Z` }),
      svg("path", { class: "arrow", d: "M0 0V-1M-0.1 -0.82L0 -1L0.1 -0.82" }),
    );
  });
}
