// Starts the app.
import { onKeys, showShortcuts } from "./keys.js";
import { startOutbox } from "./outbox.js";
import browse from "./pages/browse.js";
import concept from "./pages/concept.js";
import concepts from "./pages/concepts.js";
import dashboard from "./pages/dashboard.js";
import map from "./pages/map.js";
import review from "./pages/review.js";
import search from "./pages/search.js";
import { startPulse } from "./pulse.js";
import { acceptPictures } from "./query-bar.js";
import { startRouter } from "./router.js";
import { loadSession, session, signInForm } from "./session.js";
import { complain } from "./toasts.js";
import { applyTheme, showTopBar } from "./top-bar.js";

applyTheme();
addEventListener("unhandledrejection", (event) => {
  complain(event.reason);
  if (event.reason.status !== undefined || event.reason.name === "AbortError") event.preventDefault();
});
await loadSession();

if (session.identity) {
  startOutbox();
  // The reload shows the form. Unsaved marks wait in the outbox, and the link stays in the address bar.
  addEventListener("signedout", () => location.reload(), { once: true });
  await startPulse();
  showTopBar();
  acceptPictures();
  onKeys(undefined, { "?": showShortcuts, "/": () => document.querySelector("main input[type=search]")?.select() });
  startRouter({ "": browse, search, concepts, concept, map, review, dashboard });
} else {
  document.querySelector("main").append(signInForm());
  document.querySelector("input").focus();
}
