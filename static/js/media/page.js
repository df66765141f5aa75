import { mirrorInUrl } from "headscope/core/link.js";
import { mount } from "headscope/core/mount.js";
import { fetchCatalogue } from "headscope/core/startup.js";
import { Store } from "headscope/core/store.js";
import { explorer, TABS } from "headscope/explorer/explorer.js";
import { DEFAULTS } from "headscope/explorer/state.js";
import { clipTab } from "headscope/media/clip.js";
import { INITIAL_STATES, mediaForm } from "headscope/media/form.js";
import { pictureTab } from "headscope/media/picture.js";
import { postWithUploads } from "headscope/media/uploads.js";
import { mediaRenderer } from "headscope/media/why.js";
import { canExplain, whyTab } from "headscope/why/tab.js";

const catalogue = await fetchCatalogue();
// Stored links rely on these defaults, so the opening view is set separately, below.
const { model, media } = INITIAL_STATES.image;
const defaults = {
  ...DEFAULTS,
  text: "",
  tab: "",
  model,
  media,
  layer: 11,
  head: 0,
  combine: "mean",
  rollout: true,
};
const store = new Store(defaults);
const shared = TABS.filter(({ name }) => ["heatmap", "table", "arithmetic", "model", "test"].includes(name));
const why = whyTab(mediaRenderer);
const view = explorer({
  form: mediaForm,
  tabs: ({ run }) => [
    run.reads === "audio" ? clipTab : pictureTab,
    ...(canExplain(run) ? [why] : []),
    ...shared.filter(({ name }) => name !== "model" || run.reads !== "image_text"),
  ],
  reading: false,
});
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const page = mount(main, store, (page) => view({ ...page, catalogue }), postWithUploads);
const blank = !location.hash;
mirrorInUrl(store, defaults, ["model", "media", "layer", "head", "combine", "rollout"], page);
if (blank) store.set(INITIAL_STATES.image, { replace: true });
