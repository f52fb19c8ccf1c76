import { AgentError } from "./errors.js";

// A name or a declared type proves nothing, as the server goes by the bytes. These first bytes do prove
// that a file is an archive, an office document, audio or video.
const OTHER_KINDS = new RegExp(
  "^(PK\\x03\\x04|\\xd0\\xcf\\x11\\xe0|\\x1f\\x8b\\x08|7z\\xbc\\xaf|Rar!\\x1a|\\x1aE\\xdf\\xa3|OggS\\0|ID3[\\x02-\\x04]" +
    "|RIFF[^]{4}(WAVE|AVI )|\\0[^]{3}ftyp(isom|mp4|qt  |M4A))",
);
const PICTURES_AND_TEXT = /^(image\/|text\/|application\/(pdf|json)$)/;

/** Throws for a file that the server is certain to refuse. Any doubt is left to the server. */
export async function checkFile(file, limits) {
  if (file?.size === undefined) throw new TypeError("Upload a Blob, such as `new File([bytes], name)`.");
  if (!limits.enabled) throw new AgentError("attachments_disabled", "Attachments are off on this site.");
  if (file.size > limits.maxBytes) {
    throw new AgentError(
      "too_large",
      `The file is over the limit of ${limits.maxBytes} bytes. Send a smaller one.`,
    );
  }
  const head = await readHead(file);
  if (!head) throw new AgentError("empty_file", "The file is empty. Choose one that has content.");
  const accepted = acceptedTypes(limits);
  if (OTHER_KINDS.test(head) && accepted.every((type) => PICTURES_AND_TEXT.test(type))) {
    throw new AgentError(
      "unsupported_type",
      `This kind of file is not accepted. Accepted: ${accepted.join(", ")}.`,
    );
  }
}

export function acceptedTypes({ allowedContentTypes = [], readableContentTypes = [] }) {
  return [...new Set([...allowedContentTypes, ...readableContentTypes])];
}

async function readHead(file) {
  try {
    return String.fromCharCode(...new Uint8Array(await file.slice(0, 16).arrayBuffer()));
  } catch {
    throw new AgentError(
      "unreadable_file",
      "The file could not be read. It may be a folder, or have been moved.",
    );
  }
}
