// The explorer for one given Trace, in a saved file or a notebook's frame.

import { mount } from "headscope/core/mount.js";
import { Store } from "headscope/core/store.js";
import { explorer, TABS } from "headscope/explorer/explorer.js";
import { DEFAULTS } from "headscope/explorer/state.js";
import { askKernel, reportHeight } from "headscope/viewer/kernel.js";
import { askFile } from "headscope/viewer/saved.js";
import { html, nothing } from "lit-html";

/** @type {{state: Partial<State>, answers?: Record<string, string>, note?: string, words?: boolean}} */
const { state, answers, note, words } = JSON.parse(document.querySelector("#data")?.textContent ?? "");
const needModel = answers
  ? ["arithmetic", "positions", "compare", "test", ...["why", "model"].filter((name) => name !== state.tab)]
  : [];
const view = explorer({ form: null, tabs: () => TABS.filter(({ name }) => !needModel.includes(name)) });
const catalogue = { models: [], default: "", fallback: "", accepts_any: false };
const place = answers ? { saved: { words: Boolean(words) } } : {};

mount(
  /** @type {HTMLElement} */ (document.querySelector("main")),
  new Store({ ...DEFAULTS, ...state }),
  (page) =>
    html`${view({ ...page, catalogue, serverless: true, ...place })}${note ? html`<p class="note">${note}</p>` : nothing}`,
  answers ? askFile(answers) : askKernel,
);
if (!answers) reportHeight();
