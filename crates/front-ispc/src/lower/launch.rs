//! `launch` and `sync`, through the three functions of a task system.

use super::Lowerer;
use crate::convention::Convention;
use crate::error::Result;
use crate::plan::Host;
use crate::tree::{Call, Expr, ExprKind};
use warpsmith_ir::{self as ir, Access, Alu, Space, Value};

impl<'u> Lowerer<'u, '_> {
    pub(super) fn launch(&mut self, call: &'u Call, counts: &'u [Expr; 3]) -> Result<()> {
        let Some(handle) = self.instance().handle else {
            return self.needs_cpu("a launch from a task");
        };
        let ((args, signature), counts) = (self.arguments(call)?, self.expressions(counts)?);
        let block = self.unit.block(signature, Convention::Task);
        let task = match call.callee.kind {
            ExprKind::Function(id) if self.host() == Some(Host::Remote) => {
                self.require_body(id)?;
                let tasks = &mut self.plan().tasks;
                let index = tasks.iter().position(|&task| task == id).unwrap_or(tasks.len());
                if index == tasks.len() {
                    tasks.push(id);
                }
                self.b.i64(index as u64)
            }
            ExprKind::Function(id) => self.routine(id, Convention::Task)?,
            _ if self.is_native() => self.single(&call.callee)?,
            _ => return self.needs_cpu("a pointer to a function"),
        };
        let (size, align) = (self.b.i64(block.layout.size), self.b.i32(block.layout.align));
        let memory = self.call_host("ISPCAlloc", &[handle, size, align], &[ir::Type::I64])[0];
        self.fill(memory, &block, signature, &args)?;
        self.call_host("ISPCLaunch", &[&[handle, task, memory], &*counts].concat(), &[]);
        self.leave_if_failed();
        Ok(())
    }

    pub(super) fn clear_handle(&mut self, handle: Value) {
        let null = self.b.i64(0);
        self.b.store(Access::new(Space::Generic, 8), handle, null);
    }

    pub(super) fn sync(&mut self) {
        let Some(handle) = self.instance().handle else { return };
        let tasks = self.b.load(ir::Type::I64, Access::new(Space::Generic, 8), handle);
        let has_launched = self.b.alu_with(Alu::Ne, tasks, 0);
        self.b.begin_if(has_launched, &[]);
        self.call_host("ISPCSync", &[tasks], &[]);
        self.clear_handle(handle);
        self.leave_if_failed();
        self.b.end();
    }
}
