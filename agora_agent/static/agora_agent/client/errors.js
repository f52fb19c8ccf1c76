/** A refusal or a failed request. `status` is 0 when no server answered. */
export class AgentError extends Error {
  constructor(code, message, { status = 0, retryAfter = null, resetsAt = null, mediaIds = [] } = {}) {
    super(message);
    this.name = "AgentError";
    this.code = code;
    this.status = status;
    this.retryAfter = retryAfter;
    this.resetsAt = resetsAt;
    this.mediaIds = mediaIds;
  }

  /** Whether the same request may succeed later. */
  get retryable() {
    if (this.code === "network" || this.code === "quota_exceeded") return true;
    if (this.code === "thread_changed" || this.code === "already_decided") return false;
    return (
      [401, 403, 408, 409, 410, 423, 429].includes(this.status) || (this.status >= 500 && this.status !== 501)
    );
  }
}

export function networkError() {
  return new AgentError("network", "The server could not be reached. Check your connection and try again.");
}

export async function errorFrom(response) {
  const { status } = response;
  const body = await response.json().catch(() => null);
  const retryAfter = Number(response.headers.get("Retry-After")) || null;
  if (typeof body?.code === "string" && typeof body.message === "string") {
    return new AgentError(body.code, body.message, { ...body, status, retryAfter });
  }
  // A proxy's page, or Django's own.
  return new AgentError("http_error", `The server answered with status ${status}.`, { status, retryAfter });
}
