import assert from "node:assert/strict";
import { test } from "node:test";

import { blankAnswer, withFrame } from "../../../agora_agent/static/agora_agent/client/answer.js";

test("citations are kept in the order of the text, and go with the text that is replaced", () => {
  const cited = (end) => ({ kind: "citation", end });
  const endsAfter = (...frames) =>
    frames
      .reduce((answer, frame) => withFrame(answer, frame, []), blankAnswer("run"))
      .citations.map(({ end }) => end);
  assert.deepEqual(endsAfter(cited(9), cited(2)), [2, 9]);
  assert.deepEqual(endsAfter(cited(2), cited(3), { kind: "text-replace", text: "💶💶" }), [2]);
});
