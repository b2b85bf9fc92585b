// Each parameter's effect: the times of the trials at each of its values.

function effectsCard(problem, choices) {
  const kernels = problem.trials.kernels;
  const buttons = kernels.map((kernel) =>
    html(
      'button.button',
      { onclick: () => choose(kernel) },
      shorten(kernel.name, 40),
      html('span.muted', ` ${formatCount(kernel.timed)}`),
    )
  );
  const body = html('div.stack.tight');
  const choose = (kernel) => {
    choices.kernel = kernel.name;
    buttons.forEach((button, i) => button.ariaPressed = String(kernels[i] === kernel));
    fill(
      body,
      kernelEffects(
        kernel,
        `series-${kernels.indexOf(kernel)}`,
        kernel.name === problem.kernel ? problem.config : '',
      ),
    );
  };
  const named = (name) => kernels.find((kernel) => kernel.name === name);
  const first = named(choices.kernel) ?? named(problem.kernel) ?? kernels[0];
  first ? choose(first) : fill(body, note('There are no trials.'));
  return card(
    'effects',
    "Each parameter's effect",
    kernels.length > 1 && html('div.row', buttons),
    body,
  );
}

function kernelEffects({ parameters, varied, timed }, tone, winningConfig) {
  if (timed === 0) return note('No trial of this kernel was timed.');
  if (parameters.length === 0) return note('No parameter of this kernel took more than one value.');
  // One axis for all, so that they compare at a glance.
  const times_us = parameters.flatMap(({ values }) =>
    values.flatMap((value) => value.quartiles_us)
  );
  const axis = logAxis('Time', times_us, TIME_UNITS);
  const wins = (name, value) => settingsOf(winningConfig).includes(`${name}=${value}`);
  return [
    html(
      'div.effects',
      parameters.map((parameter) => parameterEffect(parameter, axis, tone, wins)),
    ),
    note(
      'For each value: its best trial (dot), the middle half of its trials (box), their median (bar) and their number, with those that failed (✕). ',
      "The winner's is bold. A search does not choose at random, so a value can owe its times to the company it kept.",
      varied > parameters.length &&
        ` The ${varied - parameters.length} least telling parameters are left out.`,
    ),
  ];
}

function roughly(count) {
  return count < 1e4 ? count : tickText(Number(count.toPrecision(2)));
}

function parameterEffect({ name, share, tried, values }, axis, tone, wins) {
  const box = (x, at, [best, low, median, high]) =>
    svg(
      `g.${tone}`,
      {},
      tooltip(`Best ${formatTime(best)}, median ${formatTime(median)}`),
      segment('hair', x(best), at, x(low), at),
      svg('rect.faint', { x: x(low), y: at - 5, width: x(high) - x(low), height: 10, rx: 2 }),
      segment('line', x(median), at - 6, x(median), at + 6),
      svg('circle.solid', { cx: x(best), cy: at, r: 3 }),
    );
  const draw = (x, y, frame) =>
    values.map(({ quartiles_us, timed, failed }, row) => [
      timed > 0 && box(x, y(row), quartiles_us),
      caption(
        '',
        frame.right + 56,
        y(row),
        'end',
        timed > 0 && roughly(timed),
        failed > 0 &&
          svg('tspan.solid.bad', {}, ` ✕${roughly(failed)}`),
      ),
    ]);
  const explained = share === null ? 'too few trials to tell' : `explains ${formatShare(share)}`;
  return html(
    'div',
    html(
      'div.heading',
      html('h3', name),
      html(
        'span.note',
        { title: 'Its share of the variance of the logarithm of the time' },
        explained,
      ),
    ),
    plot({
      title: `Times by ${name}`,
      x: axis,
      y: {
        names: values.map(({ value }) => value),
        strong: values.findIndex(({ value }) => wins(name, value)),
      },
      right: 56,
      draw,
    }),
    tried > values.length && note(`The ${values.length} best of ${formatCount(tried)} values.`),
  );
}
