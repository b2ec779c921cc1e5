//! Which functions a kernel reaches, and which of them reach themselves.

use warpsmith_ir::{Callee, Function, InstData, Kernel, Op, SideTable};

pub struct CallGraph {
    /// The callees that the body reaches. Each comes after all that it calls, but for recursion.
    pub order: Vec<Callee>,
    /// The function around each call of a callee, with `None` for the body.
    pub callers: SideTable<Callee, Vec<Option<Callee>>>,
    /// Whether it lies on a cycle of calls.
    pub is_recursive: SideTable<Callee, bool>,
}

fn called_by(function: &Function) -> Vec<Callee> {
    let mut called = Vec::new();
    function.walk(function.body, &mut |_, inst| {
        if let Op::Call(callee) = inst.op {
            called.push(callee);
        }
    });
    called
}

impl CallGraph {
    /// Kosaraju's two searches. Neither recurses, since a chain of calls may be of any length.
    pub fn of(kernel: &Kernel) -> Self {
        let (order, callers, is_recursive) = Default::default();
        let mut graph = Self { order, callers, is_recursive };
        if !kernel.callees.is_empty() {
            graph.search_forwards(kernel);
            graph.find_cycles();
        }
        graph
    }

    fn search_forwards(&mut self, kernel: &Kernel) {
        let mut path = vec![(None, called_by(&kernel.body).into_iter())];
        while let Some((caller, calls)) = path.last_mut() {
            let Some(callee) = calls.next() else {
                self.order.extend(*caller);
                path.pop();
                continue;
            };
            self.callers[callee].push(*caller);
            if self.callers[callee].len() == 1 {
                path.push((Some(callee), called_by(&kernel.callees[callee]).into_iter()));
            }
        }
    }

    fn find_cycles(&mut self) {
        let mut roots = SideTable::<Callee, Option<Callee>>::default();
        for &root in self.order.iter().rev() {
            let mut pending = vec![root];
            while let Some(callee) = pending.pop() {
                if roots[callee].is_none() {
                    roots[callee] = Some(root);
                    pending.extend(self.callers[callee].iter().flatten());
                }
            }
        }
        for &callee in &self.order {
            let mut callers = self.callers[callee].iter().flatten();
            self.is_recursive[callee] = callers.any(|&caller| roots[caller] == roots[callee]);
        }
    }

    pub fn has_recursion(&self) -> bool {
        self.order.iter().any(|&callee| self.is_recursive[callee])
    }

    /// Whether each callee has such an instruction, or calls something that does.
    pub fn reaches(
        &self,
        kernel: &Kernel,
        mut test: impl FnMut(&InstData) -> bool,
    ) -> SideTable<Callee, bool> {
        let mut pending = self.order.clone();
        pending.retain(|&callee| kernel.callees[callee].has(&mut test));
        let mut reaches = SideTable::default();
        while let Some(callee) = pending.pop() {
            if !std::mem::replace(&mut reaches[callee], true) {
                pending.extend(self.callers[callee].iter().flatten());
            }
        }
        reaches
    }
}
