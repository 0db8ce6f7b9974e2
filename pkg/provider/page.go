package provider

import (
	"context"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Page is a provider's own page in the console. It is made of text, which the console escapes and lays out.
type Page struct {
	// Name is the last part of the page's URL. It has lower-case letters, digits and dashes.
	Name  string
	Title string
	// Read returns the page's content. The reader reaches the provider workspace with the operator's credentials, and knows
	// the provider's types. However many tabs show the page, Read is called at most every two seconds.
	Read func(context.Context, client.Reader) ([]Section, error)
}

// A Section is a heading, with any of a text, a table and commands below it.
type Section struct {
	Title string
	// Status is shown beside the title.
	Status Cell
	// Text is a sentence or two. If there are no rows, have it say what to do next.
	Text    string
	Columns []string
	// Rows have a Cell for each column. The console shows the first 200.
	Rows [][]Cell
	// Commands are shown for the operator to copy. Each has the arguments of one of the program's commands, to which the console
	// adds the program's name, --kubeconfig and --workspace. Quote any text of a tenant in them.
	Commands []string
}

// A Cell is a text in a Section.
type Cell struct {
	Text  string
	State State
	// Tenant, if set, makes the text a link to that tenant's page.
	Tenant logicalcluster.Name
	// If Total is set, the cell has a bar that shows Done of Total.
	Done, Total int
}

// A State gives a text a colour and a symbol. The zero value gives it neither.
type State string

// StateBusy is for what is under way, or waits for something.
const (
	StateGood State = "good"
	StateBusy State = "busy"
	StateBad  State = "bad"
)

// A Part is one of the things that a tenant's object consists of. The console draws them as a graph.
type Part struct {
	ID string
	// Description is a few words, such as the kind.
	Description string
	// Health is one word with its State.
	Health Cell
	// DependsOn has the IDs of earlier Parts.
	DependsOn []string
}
