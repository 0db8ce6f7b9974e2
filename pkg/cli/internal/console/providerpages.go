package console

import (
	"context"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/bindery-kcp/bindery/pkg/provider"
)

func (c *Console) providerPages() []provider.Page {
	var pages []provider.Page
	for _, p := range c.Providers {
		pages = append(pages, p.Pages...)
	}
	return pages
}

func (c *Console) providerPage(r *http.Request) *page {
	pages := c.providerPages()
	index := slices.IndexFunc(pages, func(own provider.Page) bool { return own.Name == r.PathValue("page") })
	if index < 0 {
		return notFound("There is no such page.")
	}
	own := pages[index]
	p := &page{Title: own.Title, tab: c.link("pages", own.Name)}
	content := read(c.reads, "page/"+own.Name, pollPeriod, func(ctx context.Context) ([]provider.Section, error) {
		return own.Read(ctx, c.Workspace)
	})
	if meta.IsNoMatchError(content.err) {
		p.add(section{Text: "This workspace does not have the page's kinds. They are installed when its provider is first served."})
		return p
	}
	p.note("this page's objects", content.err, content.at)
	for _, given := range content.value {
		p.add(c.sectionOf(given))
	}
	return p
}

func (c *Console) sectionOf(given provider.Section) section {
	s := section{Title: given.Title, Status: cell{Cell: given.Status}, Text: given.Text, Columns: given.Columns}
	for _, command := range given.Commands {
		s.Commands = append(s.Commands, c.command(command))
	}
	for _, givenRow := range given.Rows[:min(len(given.Rows), maxRows+1)] {
		row := make([]cell, len(given.Columns))
		for i, value := range givenRow[:min(len(givenRow), len(row))] {
			// The last column gets the width that the others leave.
			row[i] = cell{Cell: value, IsProse: i == len(row)-1}
			if value.Tenant != "" {
				row[i].Href = c.tenantLink(value.Tenant)
			}
		}
		s.Rows = append(s.Rows, row)
	}
	return s
}
