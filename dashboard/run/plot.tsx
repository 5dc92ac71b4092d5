import { useEffect, useRef, useState } from 'react';
import UPlot from 'uplot';
import 'uplot/dist/uPlot.min.css';
import { formatDuration } from '../../domain/text.ts';

export interface Chart<Point> {
  title: string;
  height: number;
  show(value: number): string;
  range(least: number, most: number): [number, number];
  /** The distances that ticks may have. */
  steps?: number[];
  /** A colour names a variable of the style sheet. */
  lines: { label: string; colour: string; isBound?: boolean; isStepped?: boolean; of(point: Point): number | null }[];
}

interface Props<Point> {
  chart: Chart<Point>;
  /** Plots of one group share a cursor. */
  group: string;
  seconds: number[];
  points: Point[];
}

const FONT = '11px system-ui, sans-serif';
const colourOf = (name: string) => () => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const time = (seconds: number) => (seconds > 0 ? formatDuration(seconds * 1000) : '0');

function optionsFor<Point>({ height, show, range, steps, lines }: Chart<Point>): UPlot.Options {
  const axis = { font: FONT, stroke: colourOf('muted'), grid: { stroke: colourOf('line'), width: 1 } };
  const ticks = { show: false };
  return {
    width: 0,
    height,
    legend: { show: false },
    padding: [8, 16, 0, 0],
    scales: {
      x: { time: false, range: (_, __, last) => [0, last] },
      y: { range: (_, least, most) => range(least ?? 0, most ?? 0) },
    },
    axes: [
      { ...axis, ticks, size: 24, space: 70, values: (_, values) => values.map(time) },
      { ...axis, ticks, size: 52, space: 20, incrs: steps, values: (_, values) => values.map(show) },
    ],
    series: [
      {},
      ...lines.map(({ colour, isBound, isStepped }) => ({
        stroke: colourOf(colour),
        width: isBound ? 1 : 2,
        dash: isBound ? [5, 4] : undefined,
        paths: isStepped ? UPlot.paths.stepped?.({ align: -1 }) : undefined,
        points: { show: (plot: UPlot) => plot.data[0].length < 3 },
      })),
    ],
  };
}

/** Lines over time. The legend reads out the point under the cursor, or else the latest. */
export function Plot<Point>({ chart, group, seconds, points }: Props<Point>) {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<UPlot>(null);
  const [cursor, setCursor] = useState<number | null>();
  useEffect(() => {
    const element = box.current as HTMLElement;
    const drawn = new UPlot(
      {
        ...optionsFor(chart),
        cursor: { y: false, sync: { key: group }, drag: { x: false }, points: { show: false } },
        hooks: { setCursor: [({ cursor }) => setCursor(cursor.idx)] },
      },
      undefined,
      element,
    );
    plot.current = drawn;
    const resizing = new ResizeObserver(() => drawn.setSize({ width: element.clientWidth, height: chart.height }));
    resizing.observe(element);
    const scheme = matchMedia('(prefers-color-scheme: dark)');
    scheme.onchange = () => drawn.redraw();
    return () => {
      scheme.onchange = null;
      resizing.disconnect();
      drawn.destroy();
    };
  }, [chart, group]);
  useEffect(
    () => plot.current?.setData([seconds, ...chart.lines.map(({ of }) => points.map(of))]),
    [chart, seconds, points],
  );

  const point = points.at(cursor ?? -1);
  return (
    <figure className="plot">
      <figcaption>
        <strong>{chart.title}</strong>
        {chart.lines.map(({ label, colour, isBound, of }) => {
          const value = point ? of(point) : null;
          return (
            <span key={label}>
              <i style={{ borderTop: `2px ${isBound ? 'dashed' : 'solid'} var(--${colour})` }} />
              {label} {value === null ? 'no data' : chart.show(value)}
            </span>
          );
        })}
      </figcaption>
      <div ref={box} />
    </figure>
  );
}
