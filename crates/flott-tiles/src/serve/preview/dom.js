/** Building the page. Names and faults are only ever set as text. */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * @param {string} label
 * @param {() => void} onclick
 */
export function button(label, onclick) {
  return element("button", { onclick }, label);
}

/**
 * Buttons of which one is pressed.
 * @param {string[]} labels
 * @param {number} first the one that is pressed to begin with
 * @param {(index: number) => void} choose
 */
export function choices(labels, first, choose) {
  const buttons = labels.map((label, index) => button(label, () => {
    press(index);
    choose(index);
  }));
  /** @param {number} pressed */
  const press = (pressed) => buttons.forEach((each, index) => (each.ariaPressed = String(index === pressed)));
  press(first);
  return buttons;
}
