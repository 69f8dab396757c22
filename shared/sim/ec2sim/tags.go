package ec2sim

// TagsIn returns the tags of an image or snapshot as an account's policies see them.
// Another account's has none.
func (s *Sim) TagsIn(account, region, id string) map[string]string {
	defer s.lock()()
	tags, _ := s.tagsOf(request{Call: Call{Region: region, Account: account}}, id)
	return cloneTags(tags)
}
