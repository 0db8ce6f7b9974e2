package transport

import (
	"math/rand/v2"
	"time"
)

// OutagePause is the longest that work waits after an outage has failed it. Its own
// backoff would keep it waiting for about as long again as the outage lasted.
func OutageRetryDelay() time.Duration { return 5*time.Second + rand.N(3*time.Second) }
