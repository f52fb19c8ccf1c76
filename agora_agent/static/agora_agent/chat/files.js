import { button, label, onActions } from "./dom.js";

const PICTURE = /^image\/(png|jpeg|gif|webp|avif|bmp)$/;
const RECORDING = /^(audio|video)\//;
const PREVIEW_PIXELS = 96;

/** A file of a message: a thumbnail that opens full size, a player, or a chip that links to it. */
export function attachmentRow(view, attachment, { large = false } = {}) {
  const gone = attachment.url === "";
  if (RECORDING.test(attachment.contentType) && !gone) return playerRow(view, attachment);
  return PICTURE.test(attachment.contentType) && !gone
    ? pictureRow(view, attachment, large)
    : chipRow(view, attachment);
}

/** A picture opens in the viewer, and any other file as the browser sees fit. */
export function openFile(view, attachment) {
  if (PICTURE.test(attachment.contentType)) showFullSize(view, attachment);
  else window.open(view.client.contentUrl(attachment.mediaId), "_blank", "noopener");
}

export function enableViewer(view) {
  const viewer = view.part("viewer");
  const zoom = () => setZoom(viewer, !viewer.classList.contains("zoomed"));
  onActions(viewer, { zoom });
  viewer.querySelector(".stage").addEventListener("click", zoom);
}

export function fillChip(chip, name, detail) {
  Object.assign(chip.querySelector(".name"), { textContent: name, title: name });
  chip.querySelector(".detail").textContent = detail;
}

/** Such as "PDF · 12 kB". */
export function describeFile(view, { name, sizeBytes }) {
  const kind = /\.(\w{1,5})$/.exec(name)?.[1].toUpperCase() ?? view.say("file");
  return sizeBytes ? `${kind} · ${view.size(sizeBytes)}` : kind;
}

export function previewStored(view, chip, { mediaId, contentType }) {
  if (!PICTURE.test(contentType)) return;
  const image = Object.assign(new Image(), { alt: "", loading: "lazy", onerror: () => image.remove() });
  image.src = view.client.contentUrl(mediaId, "thumbnail");
  chip.querySelector(".preview").append(image);
}

/** On a canvas, since a strict Content-Security-Policy refuses `blob:` images. Resolves to whether it could. */
export async function previewLocal(chip, file) {
  if (!PICTURE.test(file.type)) return false;
  const bitmap = await createImageBitmap(file, {
    resizeWidth: PREVIEW_PIXELS * 2,
    resizeQuality: "medium",
  }).catch(() => null);
  if (!bitmap) return false;
  const canvas = Object.assign(document.createElement("canvas"), {
    width: PREVIEW_PIXELS,
    height: PREVIEW_PIXELS,
  });
  const side = Math.min(bitmap.width, bitmap.height);
  const square = [(bitmap.width - side) / 2, (bitmap.height - side) / 2, side, side];
  canvas.getContext("2d").drawImage(bitmap, ...square, 0, 0, PREVIEW_PIXELS, PREVIEW_PIXELS);
  bitmap.close();
  chip.querySelector(".preview").append(canvas);
  return true;
}

function pictureRow(view, attachment, large) {
  const row = view.row("picture");
  const image = row.querySelector("img");
  image.onerror = () => {
    const chip = chipRow(view, attachment);
    row.className = chip.className;
    row.replaceChildren(...chip.children);
  };
  image.src = view.client.contentUrl(attachment.mediaId, large ? null : "thumbnail");
  label(button(row, "open"), view.say("open", attachment));
  onActions(row, { open: () => showFullSize(view, attachment) });
  enableDownload(view, row, attachment);
  return row;
}

/** Where the browser lacks the codec, the chip is left, to download it. */
function playerRow(view, attachment) {
  const row = chipRow(view, attachment);
  const player = document.createElement(RECORDING.exec(attachment.contentType)[1]);
  Object.assign(player, { controls: true, preload: "metadata", ariaLabel: attachment.name });
  player.setAttribute("playsinline", "");
  let retriedAt = null;
  player.onerror = () => {
    const at = player.currentTime;
    if (!player.readyState || retriedAt === at) return player.remove();
    // A bucket's link expires while a tab stays open. Loading again gets a new one.
    retriedAt = at;
    player.load();
    player.currentTime = at;
    player.play().catch(() => {});
  };
  player.src = view.client.contentUrl(attachment.mediaId);
  row.append(player);
  return row;
}

function chipRow(view, attachment) {
  const row = view.row("file");
  const gone = attachment.url === "";
  fillChip(row, attachment.name, gone ? view.say("fileGone") : describeFile(view, attachment));
  // Not the attachment's own URL, which expires while a tab stays open.
  if (!gone) row.querySelector("a").href = view.client.contentUrl(attachment.mediaId);
  row.querySelector("[download]").hidden = gone;
  enableDownload(view, row, attachment);
  return row;
}

function enableDownload(view, row, attachment) {
  const download = row.querySelector("[download]");
  download.href = downloadUrl(view, attachment);
  label(download, view.say("download", attachment));
}

function downloadUrl(view, { mediaId }) {
  return view.client.contentUrl(mediaId, null, { download: true });
}

function setZoom(viewer, zoomed) {
  viewer.classList.toggle("zoomed", zoomed);
  button(viewer, "zoom").ariaPressed = zoomed;
}

function showFullSize(view, { mediaId, name }) {
  const viewer = view.part("viewer");
  const url = view.client.contentUrl(mediaId);
  viewer.querySelector("h2").textContent = name;
  viewer.querySelector("[download]").href = downloadUrl(view, { mediaId });
  setZoom(viewer, false);
  // A new element, or the last picture would show until this one has loaded.
  viewer.querySelector("img").replaceWith(Object.assign(new Image(), { alt: name, src: url }));
  viewer.showModal();
}
