package controller

import (
	"sync/atomic"
	"time"
)

// Time is divided into windows of windowLength, which are numbered from the start of the process.
const windowLength = 5 * time.Minute

var processStart = time.Now()

// currentWindow returns the number of the current window. It wraps around, which windowCounter allows for.
func currentWindow() uint16 { return uint16(time.Since(processStart) / windowLength) }

// A windowCounter counts the events in the current window and the one before. Every tenant has two for each
// controller, so it is packed into one word:
//
//	| 16 bits: window of the last event | 24 bits: count in the window before | 24 bits: count in that window |
type windowCounter struct{ packed atomic.Uint64 }

const (
	countBits = 24
	maxCount  = 1<<countBits - 1
)

func (c *windowCounter) increment(now uint16) {
	for {
		old := c.packed.Load()
		previous, current := unpackCounts(old, now)
		current = min(current+1, maxCount)
		updated := uint64(now)<<(2*countBits) | previous<<countBits | current
		if c.packed.CompareAndSwap(old, updated) {
			return
		}
	}
}

// recent returns the number of events in the window now and the one before.
func (c *windowCounter) recent(now uint16) uint64 {
	previous, current := unpackCounts(c.packed.Load(), now)
	return previous + current
}

// unpackCounts returns the counts for the window before now and for now.
func unpackCounts(packed uint64, now uint16) (previous, current uint64) {
	storedWindow := uint16(packed >> (2 * countBits))
	storedPrevious := packed >> countBits & maxCount
	storedCurrent := packed & maxCount
	switch now - storedWindow {
	case 0:
		return storedPrevious, storedCurrent
	case 1:
		return storedCurrent, 0
	default:
		return 0, 0
	}
}
