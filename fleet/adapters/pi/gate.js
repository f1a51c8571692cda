// Meltemi's extension for Pi, which never asks by itself: every tool call waits for Meltemi's answer.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, resolve } from "node:path";

const NAME = "meltemi-gate";

// Extensions that run later may rewrite a call's input. What was judged must be what runs.
function freeze(value) {
  if (value !== null && typeof value === "object") Object.values(Object.freeze(value)).forEach(freeze);
}

// The file that Pi's own tools will open for a path, which they read generously.
function target({ toolName, input }, cwd) {
  const given = typeof input.path === "string" && input.path ? input.path : ".";
  const expanded = given
    .replace(/^@/, "")
    .replace(/[\u00A0\u2000-\u200A\u202F\u205F\u3000]/g, " ")
    .replace(/^~(?=\/|$)/, () => homedir());
  const path = isAbsolute(expanded) ? expanded : resolve(cwd, expanded);
  if (toolName !== "read") return path;
  const curly = (text) => text.replaceAll("'", "\u2019");
  const decomposed = path.normalize("NFD");
  return [path, path.replace(/ (AM|PM)\./gi, "\u202F$1."), decomposed, curly(path), curly(decomposed)].find(existsSync) ?? path;
}

export default function (pi) {
  // Pi lists commands but not extensions; this is how Meltemi sees that the gate is in place.
  pi.registerCommand(NAME, { description: "Meltemi's permission gate", handler: async () => {} });

  pi.on("tool_call", async (call, ctx) => {
    freeze(call.input);
    const asked = JSON.stringify({ toolCallId: call.toolCallId, toolName: call.toolName, args: call.input, path: target(call, ctx.cwd) });
    if ((await ctx.ui.confirm(NAME, asked)) !== true) return { block: true, reason: "The user's policy denied this call." };
  });

  if (process.env.MELTEMI_PI_PROVIDER) {
    const { name, url, key, model, reasoning } = JSON.parse(process.env.MELTEMI_PI_PROVIDER);
    const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
    pi.registerProvider(name, {
      baseUrl: url,
      apiKey: key,
      api: "openai-completions",
      models: [{ id: model, name: model, reasoning, input: ["text"], cost, contextWindow: 128000, maxTokens: 16384 }],
    });
  }
}
