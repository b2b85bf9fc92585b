// Builds elements. Strings become text nodes, and nothing here or elsewhere parses markup.

// Children may be nested in arrays. Those that are null, false or empty are left out.
function fill(element, ...children) {
  const wanted = children.flat(Infinity).filter((child) => child || child === 0);
  element.replaceChildren(...wanted);
  return element;
}

function build(create, name, attributes, children) {
  const [tag, ...classes] = name.split('.');
  const element = create(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith('on')) {
      element.addEventListener(key.slice(2), value);
    } else if (value != null) {
      element.setAttribute(key, value);
    }
  }
  return fill(element, children);
}

// html('a.brand', {href: '#'}, 'text'). The attributes may be left out.
function html(name, ...rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  return build((tag) => document.createElement(tag), name, attributes, rest);
}

function svg(name, attributes, ...children) {
  const create = (tag) => document.createElementNS('http://www.w3.org/2000/svg', tag);
  return build(create, name, attributes, children);
}

function card(id, title, aside, ...body) {
  return html('section.card', { id }, html('div.heading', html('h2', title), aside), body);
}

function tile(label, value, remark) {
  return html('div.tile', html('div.note', label), html('strong', value), html('div.note', remark));
}

function note(...children) {
  return html('p.note', children);
}

function tag(text, tone = 'muted', title = null) {
  return html(`span.tag.${tone}`, { title }, text);
}

function meter(share, tone = 'accent') {
  const level = html('span');
  level.style.width = `${100 * Math.min(Math.max(share, 0), 1)}%`;
  return html(`span.meter.${tone}`, level);
}

function candidateText({ kernel, config }) {
  return [html('span', kernel), ' ', html('code', formatConfig(config))];
}
