// Package nodegroup defines [NodeGroupClient] and implements it once, as
// [Client], over a small [Driver] for each cloud.
//
// # Guarantees
//
//  1. A machine that may have run is removed only by name. Lowering a size gives
//     up unfilled slots and machines that never booted, or is refused.
//  2. An unfilled slot may be a machine that is not listed yet, so it is given
//     up only after it has been seen empty for as long as the cloud's lists lag.
//  3. A change happens once. Each write starts from a fresh read and is saved in
//     the [Journal] before it is sent. One that may have been applied is read back.
//  4. Deleting is safe to repeat, also from a new process.
//  5. When a caller gives up, nothing new starts on its behalf.
//  6. A failed, cut-off or empty reply is an error, never a size or a short list.
//  7. Every slot of the target is a [Node], and ends as a running or a failed one.
//  8. A client touches only the groups in its scope.
//  9. Reads come from one [Snapshot]. Writes return on acceptance.
//  10. Every request passes a rate limiter; see the transport package.
//  11. Secrets appear in no log or error, and can rotate; see [Secret].
//
// Where a cloud has no conditional write, a writer that does not share the journal,
// or the cloud filling a slot, can slip between the read and the write. The manual's
// page docs/guarantees.md states these windows.
package nodegroup
