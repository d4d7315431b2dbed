// Browsers withhold `crypto.subtle` and `crypto.randomUUID` from a page that is served over plain HTTP.

export const newId = () => crypto.getRandomValues(new Uint32Array(2)).join("-");

// 64 bits, by two different multiplications and shifts. Kept pages are known by it, so it must never change.
export function fingerprint(bytes) {
  let [a, b] = [1, bytes.length];
  for (let index = 0; index < bytes.length; index += 1) {
    a = Math.imul(a ^ bytes[index], 0x9e3779b1);
    b = Math.imul(b ^ bytes[index], 0x85ebca6b);
    a ^= a >>> 15;
    b ^= b >>> 13;
  }
  return `${a >>> 0}-${b >>> 0}`;
}

export const contentOf = (picture) => fingerprint(new TextEncoder().encode(picture.url));
