// Numbers, times and names as people read them.
export const number = (value) => value.toLocaleString("en");
export const count = (value, thing) => `${number(value)} ${thing}${value === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const fileName = (key) => key.slice(key.lastIndexOf("/") + 1);
export const conceptName = (id, name) => name ?? `Concept ${id}`;
