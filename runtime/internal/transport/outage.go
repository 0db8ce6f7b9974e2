package transport

import (
	"math/rand/v2"
	"time"
)

// OutageRetryDelay returns 5 to 8 s: the longest wait before work that failed because the server was
// down is retried. With exponential backoff alone, the work would wait about as long again as the
// outage lasted.
func OutageRetryDelay() time.Duration { return 5*time.Second + rand.N(3*time.Second) }
