// Check what Stagehand gives its model, and what it returns to the program. Stagehand works inside
// the browser, and all that comes out of there passes one RPC client.

import { Page, type Stagehand } from "@browserbasehq/stagehand";
import { type AdapterOptions, sessionFor } from "./guard.js";
import type { ScanOptions, Session, View } from "./session.js";
import { checkValue, checkValueSync, INCIDENTAL, isPlain, VALUE } from "./values.js";
import { ContentBlocked, readable } from "./verdict.js";

type Client = NonNullable<Stagehand["rpcClient"]>;
type Fields = Record<string, unknown>;
type Send = (method: { name: string }, params: Fields, options?: unknown) => Promise<unknown>;

const TEXTS: Partial<Record<string, View>> = {
  "locator.inner_html": "html",
  "locator.inner_text": "text",
  "locator.text_content": "text",
  "page.title": "text",
};
const FILES: Partial<Record<string, [field: string, ScanOptions]>> = {
  "page.screenshot": ["data", { view: "screenshot" }],
  "page.pdf": ["data", { contentType: "application/pdf" }],
  "response.body": ["body", VALUE],
};
const TYPES = /^(locator\.(fill|type)|page\.type)$/;
const NAMES_PAGES =
  /^(context\.(pages|new_page|active_page)|page\.(goto|reload|go_back|go_forward))$/;
const READS_A_PART = /^(page\.evaluate|locator\.input_value)$/;
const ASKS_THE_MODEL = /^stagehand\.(act|observe|extract|callback_batch)$/;
// A prompt starts with the user's instruction. One of another shape is checked whole.
const PROMPT =
  /^(.*?\n(?:DOM: |Accessibility Tree: \n|Extracted content: ))(.*?)(\nUse the screenshot of the current viewport together with the accessibility tree to extract content from the page\.)?$/s;

const protectedClients = new WeakSet<Client>();

/** Check what Stagehand reads, until it is closed. */
export async function protect(stagehand: Stagehand, options: AdapterOptions = {}): Promise<void> {
  const client = stagehand.rpcClient;
  if (!client) throw new TypeError("protect takes the result of Stagehand.create()");
  const session = sessionFor({ client: "stagehand", ...options });
  await session.open();
  if (protectedClients.has(client)) throw new Error("this Stagehand is protected already");
  protectedClients.add(client);
  const gate = new Gate(session, client.send.bind(client) as Send);

  const model = client.requestHandlers.get("llm.generate");
  if (model) {
    const generate = model.handle.bind(model);
    model.handle = async (params, context) =>
      generate(await gate.prompt(params as Fields), context);
  }
  client.send = ((method, params, more) =>
    gate.call(method, params, more, Boolean(model))) satisfies Send as Client["send"];
  const notify = client.handleNotification.bind(client);
  client.handleNotification = (notification) => {
    notify(notification.method === "stagehand.log" ? notification : gate.event(notification));
  };
}

class Gate {
  readonly #session: Session;
  readonly #send: Send;
  /** The calls that may be asking the model, with the refusal of a prompt. */
  readonly #asking = new Set<{ page: Page | undefined; blocked?: ContentBlocked }>();

  constructor(session: Session, send: Send) {
    [this.#session, this.#send] = [session, send];
  }

  async call(
    method: { name: string },
    params: Fields,
    options: unknown,
    seesPrompts: boolean,
  ): Promise<unknown> {
    const { name } = method;
    const { pageId } = params;
    const page =
      typeof pageId === "string" ? new Page({ send: this.#send } as never, { pageId }) : undefined;
    if (TYPES.test(name) && this.#session.watchesRequests) {
      const body = Buffer.from(String(params.value ?? params.text));
      await this.#session.permit({ url: (await urlOf(page)) ?? "", method: "typing", body });
    }
    const asking: { page: Page | undefined; blocked?: ContentBlocked } = { page };
    if (ASKS_THE_MODEL.test(name)) {
      const { model, screenshot } = (params.options ?? {}) as Fields;
      if (model || !seesPrompts) await this.#checkBeforehand(page, Boolean(screenshot));
      this.#asking.add(asking);
    }
    let result;
    try {
      result = await this.#send(method, params, options);
    } catch (error) {
      throw asking.blocked ?? (await checkValue(this.#session, error, INCIDENTAL)).value;
    } finally {
      this.#asking.delete(asking);
    }
    if (asking.blocked) throw asking.blocked;
    return this.#result(name, result, page);
  }

  async prompt(params: Fields): Promise<Fields> {
    const [only, ...others] = this.#asking;
    const url = others.length ? undefined : await urlOf(only?.page);
    const block = async (part: Fields): Promise<unknown> => {
      if (part.type === "image")
        return { ...part, data: await this.#file(part.data, { view: "screenshot", url }) };
      if (part.type !== "text") return readable(await this.#session.check(part, { ...VALUE, url }));
      const [, instruction = "", content = part.text as string, ending = ""] =
        PROMPT.exec(part.text as string) ?? [];
      const view = /(DOM: |Tree: \n)$/.test(instruction) ? "accessibility" : "text";
      const verdict = await this.#session.check(content, { view, url });
      const warning = verdict.warning ? `\n${verdict.warning}` : "";
      return { ...part, text: instruction + readable(verdict) + warning + ending };
    };
    try {
      const messages = (params.messages as { content: Fields | Fields[] }[]).map(
        async ({ content, ...message }) => ({
          ...message,
          content: await (Array.isArray(content)
            ? Promise.all(content.map(block))
            : block(content)),
        }),
      );
      return { ...params, messages: await Promise.all(messages) };
    } catch (error) {
      if (error instanceof ContentBlocked && only && !others.length) only.blocked = error;
      throw error;
    }
  }

  /** Its ids route it to a listener, so only what lies deeper is checked. */
  event<Event extends { params: object }>(event: Event): Event {
    const checked = ([key, value]: [string, unknown]) =>
      [
        key,
        isPlain(value) ? checkValueSync(this.#session, value, INCIDENTAL).value : value,
      ] as const;
    return { ...event, params: Object.fromEntries(Object.entries(event.params).map(checked)) };
  }

  /** The browser calls this model itself, so its prompt can be neither seen nor edited. */
  async #checkBeforehand(page: Page | undefined, withScreenshot: boolean): Promise<void> {
    if (!page) {
      readable(
        await this.#session.unread(
          "a batch may give pages to a model that the guard cannot see",
          "",
        ),
      );
      return;
    }
    const options = { carries: "neither", url: await urlOf(page) } as const;
    const { formattedTree } = await page.snapshot({ includeIframes: true });
    readable(await this.#session.check(formattedTree, { ...options, view: "accessibility" }));
    if (withScreenshot)
      readable(
        await this.#session.check(await page.screenshot(), { ...options, view: "screenshot" }),
      );
  }

  async #result(name: string, result: unknown, page: Page | undefined): Promise<unknown> {
    if (NAMES_PAGES.test(name)) return this.#references(result);
    if (name === "page.url") return (await checkValue(this.#session, result, INCIDENTAL)).value;
    if (name === "browserbase.request" || !hasStrings(result)) return result;
    const [url, view, file, fields] = [
      await urlOf(page),
      TEXTS[name],
      FILES[name],
      result as Fields,
    ];
    if (view)
      return readable(await this.#session.check(result, { view, url, page: await htmlOf(page) }));
    if (file)
      return { ...fields, [file[0]]: await this.#file(fields[file[0]], { ...file[1], url }) };
    if (name !== "page.snapshot")
      return this.#value(result, url, READS_A_PART.test(name) ? await htmlOf(page) : undefined);
    const tree = readable(
      await this.#session.check(fields.formattedTree as string, { view: "accessibility", url }),
    );
    // The links of a removed record go with it.
    const ids = new Set(tree.match(/(?<=\[)\d+-\d+(?=\])/g));
    const links = Object.entries(fields.urlMap as Fields).filter(
      ([id]) => tree === fields.formattedTree || ids.has(id),
    );
    const { urlMap, xpathMap } = await this.#value(
      { urlMap: Object.fromEntries(links), xpathMap: fields.xpathMap },
      url,
    );
    return { formattedTree: tree, urlMap, xpathMap };
  }

  async #value<Value>(value: Value, url: string | undefined, page?: string): Promise<Value> {
    const checked = await checkValue(this.#session, value, { ...VALUE, url, page });
    if (checked.verdict) readable(checked.verdict);
    return checked.value;
  }

  async #file(base64: unknown, options: ScanOptions): Promise<string> {
    const verdict = await this.#session.check(Buffer.from(base64 as string, "base64"), options);
    return readable(verdict).toString("base64");
  }

  /** Pages and responses must stay usable, so a notice takes the place of a title or a header. */
  async #references(value: unknown): Promise<unknown> {
    if (!isPlain(value)) return value;
    const copy = (Array.isArray(value) ? [] : {}) as Fields;
    for (const [key, field] of Object.entries(value)) {
      const isText = ["url", "title", "statusText", "headers"].includes(key);
      copy[key] = isText
        ? (await checkValue(this.#session, field, INCIDENTAL)).value
        : await this.#references(field);
    }
    return copy;
  }
}

/** Not `{clicked: true}`, whose key is Stagehand's own. */
function hasStrings(result: unknown): boolean {
  const isFlag = (field: unknown) => typeof field === "boolean" || typeof field === "number";
  return isPlain(result) ? !Object.values(result).every(isFlag) : typeof result === "string";
}

/** A part of a page does not show which post it belongs to, so the server needs all of it too. */
async function htmlOf(page: Page | undefined): Promise<string | undefined> {
  return page
    ?.locator("html")
    .innerHtml()
    .catch(() => undefined);
}

async function urlOf(page: Page | undefined): Promise<string | undefined> {
  return page?.url().catch(() => undefined);
}
