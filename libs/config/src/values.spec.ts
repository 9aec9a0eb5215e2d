import { formatField } from '#readings';
import { fields } from './values';

describe('USAGE_FIELDS', () => {
  it.each([
    ['e:register', {}],
    [
      'e:register:int:max=0.5/h:wraps=838860.8',
      { int: true, max: { rise: 0.5, per: 'h' }, wraps: 838860.8 },
    ],
    ['e:register:max=1e-7/m:resets', { max: { rise: 1e-7, per: 'm' }, mode: 'resets' }],
    ['e:register:net', { mode: 'net' }],
    ['e:last:text', { fn: 'last', type: 'text' }],
    ['e:last:bool:required', { fn: 'last', type: 'bool', required: true }],
    ['e:mean+max+min:int', { fn: 'mean', further: ['max', 'min'], int: true }],
    ['e:register+last:net', { further: ['last'], mode: 'net' }],
  ])('reads %s, and writes it back', (written, options) => {
    const [field] = fields(written);
    expect(field).toEqual({ name: 'e', fn: 'register', int: false, ...options });
    expect(formatField(field)).toBe(written);
  });

  it("reads a sum's max, which is no part of what is recorded", () => {
    const [field] = fields('e:sum:int:max=0.5e2');
    expect(field).toEqual({ name: 'e', fn: 'sum', int: true, limit: 50 });
    expect(formatField(field)).toBe('e:sum:int');
  });

  it.each([
    ['e:sum:max=30/h', 'with no unit, as in max=50'],
    ['e:sum:max=0', 'above 0'],
    ['e:mean:max=50', 'only a sum or a register'],
    ['e:register:max=30', 'per m, h or d'],
    ['e:register:max=30/s', 'per m, h or d'],
    ['e:register:max=0/h', 'a rise above 0'],
    ['e:register:max', 'as in max=30/h'],
    ['e:register:wraps=-1', 'as in wraps=100000'],
    ['e:register:wraps=1e999', 'as in wraps=100000'],
    ['e:register:reset', '"reset" for e, which is no option'],
    ['e:register:net=no', 'which is no option'],
    ['e:sum:', 'which is no option'],
    ['e:last:max=30/h', 'write e:register:max=30/h'],
    ['e:counter', 'Write e:register for a meter that only rises, or e:register:resets for one'],
    ['e:counter+last:int', 'and run `sluice migrate`'],
    ['e:register:max=1/h:max=2/h', 'max twice'],
    ['e:register:resets:net', 'resets and net for e'],
    ['e:register:wraps=10:resets', 'wraps and resets for e'],
    ['e:sum:text', 'write e:last:text'],
    ['e:last+max:bool', 'write e:last:bool'],
    ['e:last:int:text', 'the types int and text'],
    ['e:mean+max+mean', 'mean twice'],
    ['e:mean+', 'where fn is one of'],
    ['e:last+register', 'register can only come first'],
  ])('refuses %s', (written, problem) => {
    expect(() => fields(written)).toThrow(problem);
  });
});
