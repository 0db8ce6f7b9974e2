// Package rollout decides which release of a Blueprint each instance runs, while the Blueprint has spec.rollout.
//
// All state is in the provider workspace, where tenants cannot write. Each instance has a Record, and runs the release
// in it. The replica that serves the instance notes in the Record what it sees of the children. The leader follows all
// Records in a Fleet, assigns releases, and keeps the progress of the waves in the Blueprint's status. An operator steers
// with Controls, which are in an annotation of the Blueprint.
//
// The decisions are plain functions. Package instance and package coordinator read and write for them.
package rollout
