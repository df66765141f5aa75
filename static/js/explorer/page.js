import { askButton, guessView } from "headscope/classroom/guess.js";
import { poll } from "headscope/classroom/poll.js";
import { hosting } from "headscope/classroom/tab-state.js";
import { mirrorInUrl } from "headscope/core/link.js";
import { mount } from "headscope/core/mount.js";
import { fetchCatalogue } from "headscope/core/startup.js";
import { Store } from "headscope/core/store.js";
import { downloadDefault } from "headscope/explorer/default-model.js";
import { explorer } from "headscope/explorer/explorer.js";
import { listingOf } from "headscope/explorer/scene.js";
import { ALWAYS_IN_LINK, DEFAULTS } from "headscope/explorer/state.js";
import { followTyping } from "headscope/explorer/typing.js";
import { html } from "lit-html";

const catalogue = await fetchCatalogue();
const defaults = { ...DEFAULTS, model: catalogue.default };
const store = new Store(defaults);
const view = explorer();
const missing = !location.hash && !listingOf(catalogue, catalogue.default)?.downloaded;
const notice = missing ? downloadDefault(catalogue, defaults, () => page.redraw()) : undefined;
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const page = mount(main, store, (page) => {
  const context = { ...page, catalogue };
  if (page.state.guess) return guessView(context);
  return html`${notice?.(context)}${askButton(context)}${view(context)}`;
});
followTyping(main, store, () => !hosting.get()); // or every phone in the class would fetch every word
poll.subscribe(page.redraw);
addEventListener("headscope:reveal", (event) => {
  if (store.state.guess !== "asking") return;
  event.preventDefault();
  store.set({ guess: "shown" });
});
mirrorInUrl(store, defaults, ALWAYS_IN_LINK, page);
if (missing) store.set({ model: catalogue.fallback }, { replace: true });
