// Making parts of the page. Names and other users' text only ever become text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export const paragraph = (text, className = "") => element("p", className, text);
export const heading = (text, remark = "") =>
  element("h3", "", text, " ", element("small", "", remark));
export const button = (className, onclick, ...children) =>
  Object.assign(element("button", className, ...children), { onclick });

/** The first line of the inspector. It takes the keyboard's focus when the selection changes. */
export const title = (text) => Object.assign(element("div", "title", text), { tabIndex: -1 });
