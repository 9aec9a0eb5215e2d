export * from './booking';
export * from './context';
