const chat = document.querySelector("agora-chat");
const samples = document.querySelectorAll(".samples button");

for (const sample of samples) {
  sample.addEventListener("click", async () => {
    const { url, name, question } = sample.dataset;
    for (const button of samples) button.disabled = true;
    try {
      const blob = await (await fetch(url)).blob();
      await customElements.whenDefined("agora-chat");
      chat.send({ text: question, files: [new File([blob], name, { type: blob.type })] });
    } finally {
      for (const button of samples) button.disabled = false;
    }
  });
}

// The chat is kept in the address, so that Back and bookmarks work.
const chatInAddress = () => new URLSearchParams(location.search).get("chat") || null;

chat.addEventListener("agora-thread-change", ({ detail: { threadId, missing } }) => {
  if (threadId === chatInAddress()) return;
  const address = threadId ? `?${new URLSearchParams({ chat: threadId })}` : location.pathname;
  // Back must not lead to a chat that is gone, which would lead here again.
  history[missing ? "replaceState" : "pushState"](null, "", address);
});

addEventListener("popstate", () => chat.open(chatInAddress()));
