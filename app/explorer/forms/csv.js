// The boxes and the table as CSV, spelled as `capsnet read` takes and prints them.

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

export const fieldsCsv = (fields) => file([
  ["name", "left", "top", "right", "bottom", "digits", "decimals"],
  ...fields.map(({ name, box, digits, decimals }) => [text(name), ...box, number(digits), decimals]),
]);

export function tableHeadings(fields) {
  const names = fields.map(({ name }) => name);
  return ["path", "page", ...names.flatMap((name) => [name, `${name}_status`]), "error", ...names.map((name) => `${name}_confidence`)];
}

export function tableCsv(stack, fields) {
  const rows = stack.pages.map((page) => {
    const cells = fields.map((field) => stack.cell(page, field));
    return [
      text(page.path),
      page.number,
      ...cells.flatMap((cell) => [number(cell.text), cell.status === "unread" ? "error" : cell.status]),
      text(page.error ?? ""),
      ...cells.map(({ text: value, reading }) => (value === reading?.text && reading.confidence?.toFixed(6)) || ""),
    ];
  });
  return file([tableHeadings(fields).map(text), ...rows]);
}
