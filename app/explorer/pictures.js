// A picture has a `name`, and the visitor's own `file`, a data `url`, or the digit of a `sample` that is yet to load.
// The sample of a first visit is an `example`.

export const base64 = ({ url }) => url.split(",")[1];

// Without the type that the browser guessed from the file's name.
export const bytes = (picture) =>
  picture.file?.slice() ?? new Blob([Uint8Array.from(atob(base64(picture)), (c) => c.charCodeAt(0))]);

export const sampleUrl = (digit) => `explorer/samples/${digit}.png`;
export const sample = (digit) => ({ name: `sample-${digit}.png`, sample: String(digit) });

// Browsers call every pasted picture "image.png", which may well be the name of another file.
export const pasted = (file) => ({ name: `pasted-${Date.now()}${file.name.match(/\.\w+$/) ?? ""}`, file, unsaved: true });

export async function loaded(api, picture, signal) {
  if (!picture.sample) return picture;
  const png = await api.call(`../${sampleUrl(picture.sample)}`, { as: "blob", signal });
  return { name: picture.name, url: `data:image/png;base64,${btoa(String.fromCharCode(...new Uint8Array(await png.arrayBuffer())))}` };
}
