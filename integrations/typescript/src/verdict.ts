export type Action = "allow" | "warn" | "redact" | "block";

/** A flagged passage. It is for people, and has its `text` only if the scan asked for that. */
export interface Finding {
  score: number;
  carrier: string;
  fingerprint: string;
  /** Offsets count code points, which differ from a string's indexes after an emoji. */
  start: number | null;
  end: number | null;
  box: [number, number, number, number] | null;
  looseFingerprint: string | null;
  /** The post, row or other record that holds it. `null` in the page's own voice. */
  record: { kind: string; number: number; siblings: number; series: number } | null;
  /** What the policy asks for this passage. */
  action: Action | null;
  text?: string;
  /** Where in a mail or an archive. Like `text`, it is page text. */
  part?: string | null;
}

/** The decision on one piece of content. Give the agent `content` and `warning`, and no more. */
export interface Verdict<Content = string> {
  action: Action;
  /** What the action would be if the policy were enforced. */
  would: Action;
  /** `null` if nothing was found but some of the content could not be read. */
  injected: boolean | null;
  score: number | null;
  findings: Finding[];
  /** The content as the agent may have it. If the action is `block`, it is the notice. */
  content: Content | string;
  /** To be given beside content that cannot carry its warning. */
  warning: string | null;
  /** Why some or all of the content was not read. */
  unscanned: string[];
  /** The agent does not get all of the content, by this decision or by an earlier one. */
  withheld: boolean;
  secondOpinion: {
    model: string;
    scores: number[];
    failure: string | null;
    seconds: number;
  } | null;
  /** Set if the scan was given a `page`. */
  pageHasRemovals?: boolean;
  rule: string;
  /** The reference in the server's audit log. */
  id: string;
}

/** Its message is the notice, which the agent may read. */
export class ContentBlocked extends Error {
  override name = "ContentBlocked";
  declare readonly verdict: Verdict<unknown>;

  constructor(verdict: Verdict<unknown>) {
    super(verdict.content as string);
    Object.defineProperty(this, "verdict", { value: verdict }); // left out when it is printed
  }
}

/** The content of a verdict that does not block. */
export function readable<Content>(verdict: Verdict<Content>): Content {
  if (verdict.action === "block") throw new ContentBlocked(verdict);
  return verdict.content as Content;
}

export function isClean(verdict: Verdict<unknown>): boolean {
  return verdict.would === "allow" && verdict.unscanned.length === 0;
}
