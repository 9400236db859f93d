// Modal questions. Each resolves to its answer, or to null if the person backs out.
import { button, h } from "./dom.js";

/** `answer` reads the fields when the form is sent. With no `confirm` there is only a way out. */
export function ask(title, fields, { confirm, answer = () => true } = {}) {
  let result = null;
  const send = (event) => (result = answer(event.submitter));
  const leave = button(confirm ? "Cancel" : "Close", () => dialog.close());
  const footer = h("footer", null, confirm && h("button.primary", null, confirm), leave);
  const form = h("form.form", { method: "dialog", onsubmit: send }, h("h2", null, title), fields, footer);
  const dialog = h("dialog", { "aria-label": title }, form);
  document.body.appendChild(dialog).showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(result);
    };
  });
}

export function askText(title, { label, note, value, required = false, confirm = "Save" }) {
  const input = h("input", { value, required, maxlength: 200, pattern: required && ".*\\S.*" });
  const fields = [note && h("p.muted", null, note), h("label", null, label, input)];
  const asked = ask(title, fields, { confirm, answer: () => input.value.trim() });
  input.select();
  return asked;
}

export const askConsent = (title, note, confirm) => ask(title, h("p.muted", null, note), { confirm });
