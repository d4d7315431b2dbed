// The service's picture of a page is `{ url, width, height, aspect }`. Its size is the upload's, in which boxes are given.

import { svg } from "../dom.js";

export const image = ({ url, width, height }, more = {}) => svg("image", { href: url, width, height, preserveAspectRatio: "none", ...more });

// A fax's pixels are not square, so the shape on the screen is not that of the coordinates.
export function frame(element, { width, height, aspect }) {
  element.setAttribute("viewBox", `0 0 ${width} ${height}`);
  element.style.setProperty("--aspect", aspect);
}
