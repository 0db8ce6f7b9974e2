package cache

import (
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// At a first start, "serve" installs its CRDs while its informers are already trying to list them. A kind is then
// missing at first, and answers 429 next. Neither is a failure until installGrace has passed.
const installGrace = 30 * time.Second

// isNew reports whether the informer has never listed, and is still within installGrace.
func (i *Informer) isNew() bool { return !i.HasListed() && time.Since(i.startedAt) < installGrace }

// isFillingCache recognizes an API server's answer while it fills its watch cache for a kind.
func isFillingCache(err error) bool {
	return apierrors.IsTooManyRequests(err) && strings.Contains(err.Error(), "storage is (re)initializing")
}
