//! How a join's key filter finds the scans that can use it.

use flott_plan::expr::{self, Expr};
use flott_plan::optimize::JoinKeys;
use flott_plan::plan::{Join, Node, Plan};

/// Says that a plan may leave out the rows whose value in one column a key filter lacks.
#[derive(Clone, Copy)]
pub(crate) struct Offer {
    pub column: usize,
    /// The filter's position.
    pub filter: usize,
    /// How many keys it is thought to have.
    pub keys: f64,
}

impl Offer {
    /// The offer for the column that `value` is a copy of, if it is one. A filter takes all integers alike.
    pub(crate) fn through(&self, value: &Expr) -> Option<Self> {
        match &value.node {
            &expr::Node::Column(column) => Some(Self { column, ..*self }),
            expr::Node::Cast(inner, _) if inner.kind().is_integer() && value.kind().is_integer() => {
                self.through(inner).filter(|_| inner.kind().decimal_digits() <= value.kind().decimal_digits())
            }
            _ => None,
        }
    }

    /// What follows from the offers to a step for one of its inputs.
    pub(crate) fn passed_to(offers: &[Self], step: &Plan, input: usize) -> Vec<Self> {
        let passed = |offer: &Self| match &step.node {
            Node::Filter(_) => Some(*offer),
            Node::Project(project) => offer.through(&project.exprs[offer.column]),
            Node::Aggregate(aggregate) => offer.through(aggregate.keys.get(offer.column)?),
            Node::Over(over) => {
                over.partition_by.iter().any(|key| key.as_column() == Some(offer.column)).then_some(*offer)
            }
            Node::Lateral(lateral) => (offer.column < lateral.input.width()).then_some(*offer),
            Node::Join(join) => offer.passed_by(join, input),
            _ => None,
        };
        offers.iter().filter_map(passed).collect()
    }

    /// It goes to the side that has its column, unless that may be padded, and by an equal key to the other side.
    fn passed_by(&self, join: &Join, input: usize) -> Option<Self> {
        let width = join.left.width();
        let (side, column) = self.column.checked_sub(width).map_or((0, self.column), |column| (1, column));
        if join.kind.pads(side) {
            return None;
        } else if side == input {
            return Some(Self { column, ..*self });
        }
        let keys = JoinKeys::split(join.condition.clone(), width);
        let [own, other] = if side == 0 { [keys.left, keys.right] } else { [keys.right, keys.left] };
        own.iter()
            .zip(&other)
            .filter(|(own, _)| own.as_column() == Some(column))
            .find_map(|(_, other)| self.through(other))
    }
}
