// The boxes and the table as CSV, spelled as `capsnet read` takes and prints them.

import { faultOf } from "./values.js";

const FORMULA = /^\s*[=+\-@]/;
// A spreadsheet would drop a leading zero, round after 15 digits, and take 1.2.26 or 9/26 for a date.
const CHANGES_VALUE = /^(0\d.*|[\d.]{16,}|.*\..*\..*|.*[^\d.].*)$/;

const text = (cell) => (FORMULA.test(cell) ? `'${cell}` : cell);
const number = (cell) => (CHANGES_VALUE.test(cell) ? `'${cell}` : cell);

function file(rows) {
  const quoted = (cell) => (/[",\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const lines = rows.map((row) => `${row.map(String).map(quoted).join(",")}\r\n`);
  return new Blob(["\ufeff", ...lines], { type: "text/csv" }); // by that mark Excel recognises UTF-8
}

// Throws unless each column has a name of its own.
function tableHeadings(fields) {
  const names = fields.map(({ name }) => name);
  const headings = ["path", "page", ...names.flatMap((name) => [name, `${name}_status`]), "error", ...names.map((name) => `${name}_confidence`)];
  const twice = headings.find((heading, index) => headings.indexOf(heading) !== index);
  if (names.includes("")) throw new Error("give each field a name");
  if (twice) throw new Error(`the table would have two columns named “${twice}”: rename that field`);
  return headings;
}

// Throws if the service would refuse the file.
export function fieldsCsv({ fields, reference: { picture } }) {
  tableHeadings(fields);
  for (const fault of fields.map(faultOf)) if (fault) throw new Error(fault[1]);
  return file([
    ["name", "left", "top", "right", "bottom", "digits", "decimals", "reference_width", "reference_height"],
    ...fields.map(({ name, box, digits, decimals }) => [text(name), ...box, number(digits), decimals, picture.width, picture.height]),
  ]);
}

// A file that was not read to its end has a row that says so.
export function tableCsv({ fields, pages, rows, unfinished }) {
  const row = ({ path, number: page, error }, cells) => [
    text(path),
    page,
    ...cells.flatMap((cell) => [number(cell.text), cell.status]),
    text(error ?? (cells.some(({ status }) => status === "error") ? "a box was drawn after the page was read" : "")),
    ...cells.map(({ text: value, reading, isCurrent }) => (isCurrent && value === reading.text && reading.confidence?.toFixed(6)) || ""),
  ];
  const unread = fields.map(() => ({ text: "", status: "error" }));
  return file([
    tableHeadings(fields).map(text),
    ...pages.map((page, index) => row(page, rows[index])),
    ...unfinished.map(({ path, done }) => row({ path, number: done + 1, error: "the reading was cut short before this page" }, unread)),
  ]);
}
