import { detached, following, hosting, presenting } from "headscope/classroom/tab-state.js";

// A lecturer who tries the link in the presenting tab should not lose the class by it.
if (!hosting.get()) {
  following.set(document.querySelector("main")?.dataset.room ?? "");
  detached.set(false);
  presenting.set(false);
  // A page that is left before it has loaded gets no history entry, and Back would then leave the site.
  addEventListener("load", () => import("headscope/classroom/follower.js"));
}
