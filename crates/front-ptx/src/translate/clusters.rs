//! Clusters: their addresses, their barrier and their registers.

use super::Translator;
use crate::Result;
use crate::syntax::{Operand, StateSpace};
use warpsmith_ir::{Alu, Axis, Class, ClusterOp, Op, Space, Special, Type, Value};

impl Translator<'_, '_> {
    pub(super) fn on_cluster(&mut self, op: ClusterOp, args: &[Value]) -> Value {
        self.b.value(Op::Cluster(op), args, op.signature().1[0])
    }

    /// The cluster address that an operand names, and whether it may be another block's.
    pub(super) fn cluster_place(
        &mut self,
        operand: &Operand,
        stated: Option<StateSpace>,
    ) -> Result<(Value, bool)> {
        let names_variable =
            matches!(operand, Operand::Address(base, _) if matches!(**base, Operand::Variable(..)));
        match stated {
            Some(StateSpace::Cluster) => {
                let address = self.place_in(operand, Some(StateSpace::Shared), Space::Shared)?;
                Ok((address, !names_variable))
            }
            None if !names_variable => {
                let generic = self.place_in(operand, None, Space::Generic)?;
                Ok((self.on_cluster(ClusterOp::FromGeneric, &[generic]), true))
            }
            _ => Ok((self.place_in(operand, stated, Space::Shared)?, false)),
        }
    }

    /// Reads the address of `mapa` or `getctarank`. Gives its type, and whether it was generic.
    fn cluster_source(&mut self, operand: &Operand) -> Result<(Value, Type, bool)> {
        let ty = self.type_that(|ty| matches!(ty.element, Type::I32 | Type::I64))?.element;
        let is_generic = !self.modifiers.flag("shared::cluster");
        let address = match operand {
            Operand::Variable(..) => self.place_in(operand, None, Space::Shared)?,
            _ if is_generic => {
                let generic = self.read(operand, Type::I64)?;
                self.on_cluster(ClusterOp::FromGeneric, &[generic])
            }
            _ => {
                let address = self.read(operand, ty)?;
                self.b.resize(address, Type::I32, false)
            }
        };
        Ok((address, ty, is_generic))
    }

    pub(super) fn map_address(&mut self) -> Result<()> {
        let [_, address, rank] = self.exactly()?;
        let (address, ty, is_generic) = self.cluster_source(address)?;
        let rank = self.read(rank, Type::I32)?;
        let mapped = self.on_cluster(ClusterOp::Map, &[address, rank]);
        let mapped = if is_generic {
            self.on_cluster(ClusterOp::ToGeneric, &[mapped])
        } else {
            self.b.resize(mapped, ty, false)
        };
        self.result(mapped)
    }

    pub(super) fn rank_of_address(&mut self) -> Result<()> {
        let [_, address] = self.exactly()?;
        let (address, ..) = self.cluster_source(address)?;
        let rank = self.on_cluster(ClusterOp::Rank, &[address]);
        self.result(rank)
    }

    pub(super) fn cluster_barrier(&mut self) -> Result<()> {
        self.modifiers.flag("aligned");
        self.exactly::<0>()?;
        let op = if self.choice(&[("arrive", true), ("wait", false)])? {
            let releases = self.modifiers.one_of(&["release", "relaxed"]) != Some("relaxed");
            ClusterOp::Arrive { releases }
        } else {
            self.modifiers.flag("acquire");
            ClusterOp::Wait
        };
        self.b.emit(Op::Cluster(op), &[], &[]);
        Ok(())
    }

    /// The value of a special register, if it tells of the cluster.
    pub(super) fn cluster_register(&mut self, stem: &str, axis: Option<Axis>) -> Option<Value> {
        Some(match (stem, axis) {
            ("%cluster_nctaid", Some(axis)) => self.b.special(Special::ClusterDim(axis)),
            ("%cluster_ctaid", Some(axis)) => self.by_cluster(Alu::RemU, Special::BlockIdx, axis),
            ("%clusterid", Some(axis)) => self.by_cluster(Alu::DivU, Special::BlockIdx, axis),
            ("%nclusterid", Some(axis)) => self.by_cluster(Alu::DivU, Special::GridDim, axis),
            ("%cluster_nctarank", None) => self.b.cluster_blocks(),
            ("%cluster_ctarank", None) => {
                let mut rank = self.b.i32(0);
                for axis in Axis::ALL.into_iter().rev() {
                    let extent = self.b.special(Special::ClusterDim(axis));
                    let index = self.by_cluster(Alu::RemU, Special::BlockIdx, axis);
                    let before = self.b.mul(rank, extent);
                    rank = self.b.add(before, index);
                }
                rank
            }
            ("%is_explicit_cluster", None) => self.has_clusters(),
            _ => return None,
        })
    }

    fn by_cluster(&mut self, alu: Alu, special: fn(Axis) -> Special, axis: Axis) -> Value {
        let operands = [special(axis), Special::ClusterDim(axis)].map(|it| self.b.special(it));
        self.b.alu(alu, &operands)
    }

    fn has_clusters(&mut self) -> Value {
        let flag = self.b.special(Special::HasClusters);
        self.b.alu_with(Alu::Ne, flag, 0)
    }

    /// Holds the launch to the directives that bound its clusters but give them no shape.
    pub(super) fn check_clusters(&mut self) {
        if self.function.cluster.is_some() {
            return;
        }
        if self.function.needs_clusters {
            let holds = self.has_clusters();
            self.check(holds, Class::Limit, "`.explicitcluster` needs a launch with clusters");
        }
        if let Some(most) = self.function.max_cluster_blocks {
            let blocks = self.b.cluster_blocks();
            let holds = self.b.alu_with(Alu::LeU, blocks, most.into());
            let text = format!("`.maxclusterrank` allows {most} blocks in a cluster");
            self.check(holds, Class::Limit, &text);
        }
    }
}
