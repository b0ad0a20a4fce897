// Check what the tools of Vercel's AI SDK give the model.

import type { Tool, ToolSet } from "ai";
import { type AdapterOptions, sessionFor } from "./guard.js";
import type { ScanOptions, Session } from "./session.js";
import { checkValue, isPlain, VALUE } from "./values.js";
import { ContentBlocked, readable, type Verdict } from "./verdict.js";

type ModelOutput = Awaited<ReturnType<NonNullable<Tool["toModelOutput"]>>>;
type Part = Extract<ModelOutput, { type: "content" }>["value"][number];

const REMEMBERED_RESULTS = 1024;
const DATA_URL = /^data:([^;,]*)[^,]*;base64,/i;

/**
 * The same tools, with what they give the model checked. A blocked result is replaced by a notice,
 * and the run goes on. Wrap the tools once for each agent, since they share one session.
 */
export function guardTools<Tools extends ToolSet>(
  tools: Tools,
  options: AdapterOptions = {},
): Tools {
  const session = sessionFor({ client: "ai-sdk", ...options });
  const entries = Object.entries(tools).map(([name, tool]) => [
    name,
    guardTool(session, name, tool),
  ]);
  return Object.fromEntries(entries) as Tools;
}

// Results are checked in toModelOutput, which every result passes on its way to the model: also one
// that a browser sent back, or that convertToModelMessages takes from a stored conversation.
function guardTool(session: Session, name: string, tool: Tool): Tool {
  const answers = new Map<string, { output: string; checked: ModelOutput }>();
  const toModelOutput: Tool["toModelOutput"] = async (call) => {
    const given = (await tool.toModelOutput?.(call)) ?? usualOutput(call.output);
    const [known, output] = [answers.get(call.toolCallId), JSON.stringify(given)];
    if (known?.output === output) return known.checked; // the same words keep the provider's cache
    const result = new ToolResult(session, {
      ...VALUE,
      method: "call",
      tool: name,
      url: requestedUrl(call.input),
    });
    const checked = await result.check(given);
    if (result.wasRead) answers.set(call.toolCallId, { output, checked });
    if (answers.size > REMEMBERED_RESULTS) answers.delete(answers.keys().next().value as string);
    return checked;
  };
  return {
    ...tool,
    toModelOutput,
    ...(tool.execute && { execute: guardedExecute(session, name, tool) }),
  };
}

/** The arguments on the way in, and errors on the way out, which skip toModelOutput. */
function guardedExecute(session: Session, name: string, tool: Tool): Tool["execute"] {
  const execute = tool.execute as (input: unknown, options: unknown) => unknown;
  async function* run(input: unknown, options: unknown): AsyncGenerator {
    await session.permit({ tool: name, arguments: input ?? null });
    try {
      const result = await execute.call(tool, input, options);
      if (Symbol.asyncIterator in Object(result)) yield* result as AsyncIterable<unknown>;
      else yield result;
    } catch (error) {
      if (error instanceof ContentBlocked) throw error;
      throw await checkedError(session, error, { ...VALUE, tool: name, url: requestedUrl(input) });
    }
  }
  // The SDK tells a tool that streams from one that does not by what this returns.
  if (Object.prototype.toString.call(execute) === "[object AsyncGeneratorFunction]") return run;
  return async (input, options) => {
    let last: unknown;
    for await (last of run(input, options));
    return last;
  };
}

async function checkedError(
  session: Session,
  error: unknown,
  options: ScanOptions,
): Promise<unknown> {
  const isTextual = error instanceof Error || typeof error === "string";
  return (await checkValue(session, isTextual ? error : jsonOf(error), options)).value;
}

class ToolResult {
  wasRead = true;
  readonly #warnings = new Set<string>();
  readonly #session: Session;
  readonly #origin: ScanOptions;

  constructor(session: Session, origin: ScanOptions) {
    [this.#session, this.#origin] = [session, origin];
  }

  async check(output: ModelOutput): Promise<ModelOutput> {
    try {
      return this.#withWarnings(await this.#output(output));
    } catch (error) {
      if (!(error instanceof ContentBlocked)) throw error;
      return { type: "text", value: error.message };
    }
  }

  async #output(output: ModelOutput): Promise<ModelOutput> {
    if (output.type === "execution-denied") return output;
    if (output.type !== "content")
      return { ...output, value: await this.#value(output.value) } as ModelOutput;
    const parts = [];
    for (const part of output.value) parts.push(await this.#part(part));
    return { ...output, value: parts };
  }

  async #part(part: Part): Promise<Part> {
    if (part.type === "text") return { ...part, text: await this.#value(part.text) };
    const { data, url, mediaType, filename } = part as Record<string, unknown> & {
      mediaType?: string;
    };
    const named = filename ? { ...part, filename: await this.#value(filename) } : part;
    if (url) return { ...named, url: await this.#link(url, mediaType) } as Part;
    if (!isPlain(data)) return { ...named, data: await this.#file(data, mediaType) } as Part;
    const key = ["text", "url"].find((field) => field in data) ?? "data";
    const check = { text: this.#value, url: this.#link }[key] ?? this.#file;
    return {
      ...named,
      data: { ...data, [key]: await check.call(this, data[key], mediaType) },
    } as never;
  }

  async #value<Value>(value: Value): Promise<Value> {
    const hasText = typeof value === "string" ? value : isPlain(value);
    return hasText ? this.#content(await this.#session.check(value, this.#origin)) : value;
  }

  async #file(data: unknown, contentType?: string): Promise<unknown> {
    const isData =
      typeof data === "string" || data instanceof ArrayBuffer || data instanceof Uint8Array;
    if (!isData || (typeof data === "string" && data.includes(":")))
      return this.#link(data, contentType);
    const bytes =
      typeof data === "string" ? Buffer.from(data, "base64") : Buffer.from(data as Uint8Array);
    const checked = this.#content(
      await this.#session.check(bytes, { ...this.#origin, contentType }),
    );
    return checked === bytes ? data : checked.toString("base64");
  }

  async #link(link: unknown, contentType?: string): Promise<unknown> {
    const [head, type] = DATA_URL.exec(String(link)) ?? [];
    if (!head) {
      const why = "it is a link to a file, not the file";
      return this.#content(await this.#session.unread(why, link, { ...this.#origin, contentType }));
    }
    const checked = head + String(await this.#file(String(link).slice(head.length), type));
    return link instanceof URL ? new URL(checked) : checked;
  }

  #content<Content>(verdict: Verdict<Content>): Content {
    if (verdict.unscanned.length) this.wasRead = false;
    if (verdict.warning) this.#warnings.add(verdict.warning);
    return readable(verdict);
  }

  #withWarnings(output: ModelOutput): ModelOutput {
    if (!this.#warnings.size || output.type === "execution-denied") return output;
    const asText = (value: unknown): Part => ({
      type: "text",
      text: typeof value === "string" ? value : JSON.stringify(value),
    });
    const parts = output.type === "content" ? output.value : [asText(output.value)];
    return { type: "content", value: [...[...this.#warnings].map(asText), ...parts] };
  }
}

/** What the SDK makes of a result when the tool has no toModelOutput. */
function usualOutput(output: unknown): ModelOutput {
  return typeof output === "string"
    ? { type: "text", value: output }
    : { type: "json", value: jsonOf(output) };
}

function jsonOf(value: unknown): never {
  return JSON.parse(JSON.stringify(value ?? null)) as never;
}

/** The `url` argument of the call. A result's own word for its origin could be forged. */
function requestedUrl(input: unknown): string | undefined {
  return isPlain(input) && typeof input.url === "string" ? input.url : undefined;
}
