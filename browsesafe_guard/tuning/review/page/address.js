// The view lives in the address, so that a reload, the back button or a shared link shows the same.

const FILTERS = ["q", "since", "until", "kind", "action", "rule", "mark", "site", "client", "tool", "campaign"];
const DEFAULTS = { tab: "decisions", kind: "notable", order: "count" };

export const NO_FILTERS = Object.fromEntries(FILTERS.map((name) => [name, null]));

/** The last record that the page shows. Newer ones wait, so that every count is of the same records. */
export const snapshot = { upto: null };

export const view = () => ({ ...DEFAULTS, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) });

export function selection() {
  const filters = Object.entries(view()).filter(([name]) => FILTERS.includes(name));
  return { ...Object.fromEntries(filters), ...snapshot };
}

export const isFiltered = () => FILTERS.some((name) => view()[name] !== DEFAULTS[name]);

/** The address of this view with those changes. Null takes a filter away. */
export function link(changes) {
  const entries = Object.entries({ ...view(), open: null, ...changes });
  return `#${new URLSearchParams(entries.filter(([name, value]) => value != null && value !== DEFAULTS[name]))}`;
}

export function go(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", link(changes));
  dispatchEvent(new Event("popstate"));
}

export const remember = (open) => history.replaceState(null, "", link({ open }));
