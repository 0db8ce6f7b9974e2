package ledger

import (
	"crypto/sha256"
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
)

var idPattern = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9._:/]{0,127}$`)

// IDRule describes a valid ID, for error messages.
const IDRule = "up to 128 letters, digits and . _ : / -, starting with a letter or digit"

// IsID reports whether text is valid as the ID of an instance, or as an ID that a peer chooses.
func IsID(text string) bool {
	return idPattern.MatchString(text)
}

// IsOfferingName reports whether text is valid as the name of an Offering.
func IsOfferingName(text string) bool {
	return len(text) <= 63 && len(validation.IsDNS1123Subdomain(text)) == 0
}

// InstanceName returns the name of the Instance object for an ID.
// Stored objects are found by this name, so the formula must never change.
func InstanceName(id string) string {
	if len(validation.IsDNS1123Subdomain(id)) == 0 {
		return id
	}
	return "id-" + hash(id)
}

// TransactionName returns the name of the Transaction object for a buyer's reservation.
// Stored objects are found by this name, so the formula must never change.
func TransactionName(buyer v1alpha1.Buyer, id string) string {
	if buyer.Peer != "" {
		return "peer." + buyer.Peer + "." + hash(id)
	}
	return buyer.Cluster + "." + id
}

func hash(text string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text)))
}
