export { type DeleteJob, deletePoints, type DeleteResult, type Found } from './delete';
