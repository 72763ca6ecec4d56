import { seededRandom } from '../../shared/testing/random.js';

export function dice(seed) {
  const random = seededRandom(seed);
  const int = (min, max) => min + Math.floor(random() * (max - min + 1));
  return {
    int,
    chance: (probability) => random() < probability,
    pick: (choices) => choices[int(0, choices.length - 1)],
    several: (min, max, make) => Array.from({ length: int(min, max) }, (_, index) => make(index)),
  };
}
