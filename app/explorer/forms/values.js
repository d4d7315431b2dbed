// What a field's digits and decimals may be, and what fits them. The service's `Pattern` has the same rules.

const MOST_DIGITS = 20;
const NUMBER = /^-?\.?\d+(\.\d+)*$/;

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

// The fewest and the most digits, or nothing if `digits` is no such span.
function span(digits) {
  const [, least, most = least] = (digits || `1-${MOST_DIGITS}`).match(/^(\d\d?)(?:-(\d\d?))?$/) ?? [];
  return least >= 1 && +least <= +most && most <= MOST_DIGITS ? [+least, +most] : null;
}

// `[property, why]` for a field that the service would refuse.
export function faultOf({ name, digits, decimals }) {
  if (!name) return ["name", "give each field a name"];
  if (!span(digits)) return ["digits", `the digits of “${name}” must be a count from 1 to ${MOST_DIGITS}, as in 5 or 2-4, not “${digits}”`];
  const most = span(digits)[1];
  if (!/^(1?\d|20)?$/.test(decimals) || decimals > most) return ["decimals", `the decimals of “${name}” must be a count from 0 to ${most}, not “${decimals}”`];
  return null;
}

// A typed number as the reader spells it. Other text stays as it is.
export function spelled(typed, { decimals }) {
  const number = typed.normalize("NFKC").replaceAll(/\s/g, "").replaceAll(",", ".").replace("−", "-");
  if (!NUMBER.test(number)) return typed.trim();
  return decimals > 0 ? number.replaceAll(/\.(?=\d{3}\.)/g, "") : number;
}

// Why a text does not fit its field, if it does not. A blank always fits.
export function misfit(text, { digits, decimals }) {
  if (!text) return null;
  if (!NUMBER.test(text)) return "This is not a number.";
  const [least, most] = span(digits) ?? span("");
  const count = text.replaceAll(/\D/g, "").length;
  if (count < least || count > most) return `This has ${counted(count, "digit")}, but the field has ${digits || `at most ${most}`}.`;
  const after = text.split(".").slice(1).join("").length;
  return decimals && after !== +decimals ? `This has ${counted(after, "decimal")}, but the field has ${decimals}.` : null;
}
